"""Writes the files in this folder. It needs NumPy, SciPy, h5py, pandas, pyarrow and safetensors; the tests do not.

Most hold one table of 23 rows. Row i has a = i, b = i / 2 - 3, y = 1 + 2a - 4b², and the pet cat, dog or émeu in turn.
"""

import datetime
import decimal
import os
import zipfile
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse
from safetensors.numpy import save_file

ROWS = 23
A = np.arange(ROWS)
B = A / 2 - 3
X = np.column_stack([A, B])
Y = 1 + 2 * A - 4 * B**2
PETS = [["cat", "dog", "émeu"][i % 3] for i in range(ROWS)]


def write_npz() -> None:
    arrays = {"x": X.astype("f4"), "by_columns": np.asfortranarray(X), "y": Y, "pets": np.array(PETS)}
    np.savez("stored.npz", **arrays)
    np.savez_compressed("compressed.npz", **arrays)
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 0):  # the directory that an archive of over 2 GiB has
        np.savez("zip64.npz", X)
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(X))
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("sheet.xml", "<a/>")


def write_hdf5() -> None:
    with h5py.File("arrays.h5", "w") as file:
        file["x"] = X.astype("f4")
        file["train/y"] = Y
        file["pets"] = np.array(PETS, dtype=h5py.string_dtype())
        file["halves"] = X.astype(">f2")
        file["images"] = np.arange(4 * ROWS, dtype="u1").reshape(ROWS, 2, 2)
        file["one"] = 1.5
        file.create_dataset("lzf", data=np.zeros((ROWS, 2)), compression="lzf")
        fields = [("a", "i8"), ("pet", "S5"), ("b", "f4"), ("odd", "?"), ("pair", "f4", (2,)), ("y", "f8")]
        file["records"] = np.array([(i, PETS[i].encode(), B[i], i % 2, X[i], Y[i]) for i in A], dtype=fields)
    with h5py.File("chunks.h5", "w") as file:
        file.create_dataset("x", data=X, chunks=(10, 1), compression="gzip", shuffle=True, fletcher32=True)
    with h5py.File("behind_text.h5", "w", userblock_size=1024) as file:
        file["x"] = X
    with h5py.File("external.h5", "w") as file:  # the tests write values.raw
        file.create_dataset("x", X.shape, "f8", external=[("values.raw", 0, X.nbytes)])
        layout = h5py.VirtualLayout(X.shape, "f8")
        layout[:] = h5py.VirtualSource(".", "x", X.shape)
        file.create_virtual_dataset("virtual", layout)
    with h5py.File("unfinished.h5", "w") as file:
        file.create_dataset("x", X.shape, "f8", chunks=(10, 2))[:10] = X[:10]
        file.create_dataset("blank", X.shape, "f8")
        file["packed"], file["masked"], file["pet/codes"], file["pet/categories"] = X, X, A % 3 - 1, [4, 5]
        file["packed"].attrs["scale_factor"] = 0.01
        file["masked"].attrs["_FillValue"] = -2.5
        file["whole"] = X
        for name, source in {"nested": "orphan", "of_blank": "blank", "gap": "whole"}.items():
            layout = h5py.VirtualLayout(X.shape, "f8")
            end = 10 if name == "gap" else ROWS
            layout[:end] = h5py.VirtualSource(".", source, X.shape)[:end]
            file.create_virtual_dataset(name, layout)
        for name, source in {"linked": "chunks.h5", "orphan": "absent.h5"}.items():
            layout = h5py.VirtualLayout(X.shape, "f8")
            layout[:10] = h5py.VirtualSource(".", "whole", X.shape)[:10]
            layout[10:] = h5py.VirtualSource(source, "x", X.shape)[10:]
            file.create_virtual_dataset(name, layout)


def write_parquet() -> None:
    table = pa.table({"a": A, "pet": PETS, "b": B.astype("f4"), "y": Y})
    small_pages = {"data_page_size": 1, "write_batch_size": 3, "write_statistics": False, "store_schema": False}
    pq.write_table(table, "table.parquet", row_group_size=16, **small_pages)
    pq.write_table(
        table.select(["a", "y"]),
        "checksums.parquet",
        row_group_size=16,
        compression="none",
        use_dictionary=False,
        write_page_checksum=True,
    )
    Path("parts").mkdir(exist_ok=True)
    Path("parts/_SUCCESS").touch()
    for number, (first, count) in enumerate([(0, 9), (9, 0), (9, 14)]):
        part = table.slice(first, count)
        pq.write_table(part, f"parts/part-{number}.parquet", compression="zstd", data_page_version="2.0", **small_pages)
    types = {
        "list": [[i, i] for i in range(ROWS)],
        "half": B.astype("f2"),
        "unsigned": (A + 4_000_000_000).astype("u4"),
        "decimal": [decimal.Decimal(f"{b:.2f}") for b in B],
        "odd": A % 2 == 1,
        "day": [datetime.date(2020, 1, 1)] * ROWS,
        "late_null": [None if i == 20 else i for i in range(ROWS)],
        "null": [None if i in (17, 21) else 0.5 for i in range(ROWS)],
    }
    pq.write_table(pa.table(types), "types.parquet", **small_pages)
    frame = pd.DataFrame({"a": A, "b": B, "pet": pd.Categorical(PETS)}, index=A**2)
    frame.to_parquet("pandas.parquet")


def write_frames() -> None:
    frame = pd.DataFrame({"a": A, "b": B, "y": Y})
    frame.set_index(pd.Index(A**2, name="id")).to_parquet("named_index.parquet")
    Path("frames").mkdir(exist_ok=True)
    for number, part in enumerate([pd.DataFrame(), frame[:9].set_index(A[:9] ** 2), frame[9:]]):
        part.to_parquet(f"frames/part-{number}.parquet")
    spans = {
        "wait": pd.to_timedelta(A, unit="s"),
        "month": pd.period_range("2020-01", periods=ROWS, freq="M"),
        "share": ((1 + A % 2) / 10).astype("f4"),
    }
    frame.assign(**spans).to_parquet("spans.parquet")


def write_safetensors() -> None:
    centers = np.array([[2, -2], [20, 7]])
    save_file({"start": centers.astype("f2")}, "one.safetensors")
    save_file({"centers": centers.astype("f4"), "weights": np.ones(2), "x": X}, "several.safetensors")


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    write_npz()
    write_hdf5()
    write_parquet()
    write_frames()
    write_safetensors()
