# libazolla: the C ABI over everything below it.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(azolla SHARED ${sources})
add_library(azolla::azolla ALIAS azolla)
target_include_directories(azolla PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(azolla PRIVATE AZL_BUILDING_LIBRARY)
target_link_libraries(azolla PRIVATE azolla_tools)
set_target_properties(azolla PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A wheel cannot hold symbolic links, so there the library has one name.
if(NOT SKBUILD)
  set_target_properties(azolla PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

if(CMAKE_SYSTEM_NAME MATCHES "^(Linux|Android|FreeBSD)$")
  # Hidden visibility alone would still export the standard library's templates. The library is
  # never unloaded, because its worker threads live as long as the process.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(azolla PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  set_target_properties(azolla PROPERTIES LINK_DEPENDS ${exports})
  if(NOT AZOLLA_SANITIZE)
    target_link_options(azolla PRIVATE LINKER:--no-undefined)
  endif()
endif()
