file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(azolla_cli ${sources})
target_link_libraries(azolla_cli PRIVATE azolla azolla_cli11 azolla_json)
azolla_compile_in_batches(azolla_cli)
set_target_properties(azolla_cli PROPERTIES
  OUTPUT_NAME azolla RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT AZOLLA_INSTALL AND NOT AZOLLA_BUILD_TESTS AND NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(azolla_cli PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# Nothing here is hot, and CLI11 takes twice as long to compile for speed.
if(AZOLLA_SANITIZE)
  target_compile_options(azolla_cli PRIVATE -O0)
elseif(NOT MSVC)
  target_compile_options(azolla_cli PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

if(AZOLLA_SANITIZE MATCHES "address" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # The Python tests start it with the shared run-time library preloaded, which rules out a copy.
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET runtime PARENT_PATH runtime_folder)
  target_link_options(azolla_cli PRIVATE -shared-libsan LINKER:-rpath,${runtime_folder})
endif()
