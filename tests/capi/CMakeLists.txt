# Tests of the public interface, which see only what libazolla exports.

find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(capi_test ${sources})
target_link_libraries(capi_test PRIVATE azolla azolla_protozero GTest::gtest_main Threads::Threads)
target_compile_definitions(capi_test PRIVATE IRIS_MODEL="${PROJECT_SOURCE_DIR}/examples/iris.onnx")
add_test(NAME capi COMMAND capi_test)

foreach(example classify_c classify_cpp)
  add_test(NAME examples.${example} COMMAND ${example} ${PROJECT_SOURCE_DIR}/examples/iris.onnx)
  set_tests_properties(examples.${example} PROPERTIES
    PASS_REGULAR_EXPRESSION "^setosa 0.9[0-9]\nvirginica 0.9[0-9]\n$")
endforeach()

if(AZOLLA_SANITIZE)
  # The library needs the sanitizers' C++ support, which only the C++ driver links.
  set_target_properties(classify_c PROPERTIES LINKER_LANGUAGE CXX)
endif()
