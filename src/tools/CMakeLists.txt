azolla_module(tools azolla_session)
target_link_libraries(azolla_tools PRIVATE azolla_json)
target_compile_definitions(azolla_tools PUBLIC AZL_VERSION="${PROJECT_VERSION}")
