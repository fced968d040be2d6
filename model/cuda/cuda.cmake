target_sources(model PRIVATE ${CMAKE_CURRENT_LIST_DIR}/absent.c)
