<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- For SimGrid: 1,024 nodes, each with a link of 100 Gbit/s and 1 µs to a switch that never blocks. -->
<platform version="4.1">
  <cluster id="nodes" prefix="node" suffix="" radical="0-1023" speed="1Gf" bw="100Gbps" lat="1us"/>
</platform>
