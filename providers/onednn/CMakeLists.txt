# oneDNN 2.6 or 3.x, built with OpenMP. Its own package file is not used, as Debian's insists on
# OpenCL.

find_path(AZOLLA_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(AZOLLA_DNNL_LIBRARY dnnl)
mark_as_advanced(AZOLLA_DNNL_INCLUDE_DIR AZOLLA_DNNL_LIBRARY)
find_package(OpenMP QUIET COMPONENTS CXX)
if(AZOLLA_DNNL_INCLUDE_DIR AND AZOLLA_DNNL_LIBRARY)
  file(STRINGS ${AZOLLA_DNNL_INCLUDE_DIR}/oneapi/dnnl/dnnl_config.h uses_openmp
       REGEX "define DNNL_CPU_RUNTIME DNNL_RUNTIME_OMP")
endif()
if(NOT uses_openmp OR NOT OpenMP_CXX_FOUND)
  message(STATUS "The oneDNN provider is left out: it needs oneDNN and OpenMP")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
azolla_provider(onednn ${sources})
target_include_directories(azolla_onednn SYSTEM PRIVATE ${AZOLLA_DNNL_INCLUDE_DIR})
target_link_libraries(azolla_onednn PRIVATE azolla_cpu ${AZOLLA_DNNL_LIBRARY} OpenMP::OpenMP_CXX)
