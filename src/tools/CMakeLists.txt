set(hot_sources deviation.cpp elements.cpp trace.cpp quantization/calibration.cpp quantization/codes.cpp)
set_source_files_properties(${hot_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

azolla_module(tools azolla_session)
target_link_libraries(azolla_tools PRIVATE azolla_json)
target_compile_definitions(azolla_tools PUBLIC AZL_VERSION="${AZOLLA_VERSION}")

# Most of the code builds JSON, and is smaller and quicker to compile for size than for speed.
if(AZOLLA_SANITIZE)
  target_compile_options(azolla_tools PRIVATE -O0) # Optimising its checks takes longer than they do.
  set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O1)
elseif(NOT MSVC)
  target_compile_options(azolla_tools PRIVATE $<$<CONFIG:Release>:-Os>)
  set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
endif()
