metamr_add_component(data dataset.cpp)
target_link_libraries(metamr_data PUBLIC metamr::core PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)
