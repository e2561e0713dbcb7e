// Aborts deep inside a real library's parser.
#include <cstdlib>
#include <nlohmann/json.hpp>

int main() {
    using nlohmann::json;
    auto check = [](int depth, json::parse_event_t, json &parsed) {
        if (depth == 3 && parsed.is_number_float()) std::abort();
        return true;
    };
    return json::parse(R"({"name": "x", "rows": [[1, -2, 3.5]]})", check).size();
}
