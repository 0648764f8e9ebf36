# find_package(azolla) defines the target azolla::azolla.

include(${CMAKE_CURRENT_LIST_DIR}/azolla-targets.cmake)
