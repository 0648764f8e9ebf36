file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(azolla_cli ${sources})
target_link_libraries(azolla_cli PRIVATE azolla azolla_cli11 azolla_json)
set_target_properties(azolla_cli PROPERTIES
  OUTPUT_NAME azolla RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Nothing here is hot, and CLI11 takes twice as long to compile for speed.
if(NOT MSVC)
  target_compile_options(azolla_cli PRIVATE $<$<CONFIG:Release>:-O1>)
endif()
