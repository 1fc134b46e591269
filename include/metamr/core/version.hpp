#pragma once

// The build reads the project's version from here.
#define METAMR_VERSION_MAJOR 0
#define METAMR_VERSION_MINOR 1
#define METAMR_VERSION_PATCH 0
