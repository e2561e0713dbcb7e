// Crashes deep within two real libraries: a JSON parser calls back into a regular expression's matcher.
#include <nlohmann/json.hpp>
#include <regex>

int *volatile nowhere;
bool matching;

struct Traits : std::regex_traits<char> {
    char translate_nocase(char c) const
    {
        if (matching && c == '!')
            *nowhere = 1;
        return c;
    }
};

int main()
{
    using nlohmann::json;
    std::basic_regex<char, Traits> pattern("(\\w+)@(ab|cd)+\\.(x|y)*z", std::regex::icase);
    auto settings = json::parse(R"({"name": "shop", "ports": [80, 443], "limits": {"body": 4096, "idle": 30}})");
    auto &members = settings.get_ref<json::object_t &>();
    auto limits = settings["limits"].get<std::unordered_map<std::string, int>>();
    matching = true;
    auto check = [&](int, json::parse_event_t, json &parsed) {
        return !parsed.is_string() || std::regex_match(parsed.get<std::string>(), pattern) || true;
    };
    return json::parse(R"({"users": [{"id": 1, "tags": ["a", "b"]}, {"mail": "ann@abcd.xy!"}]})", check).size() + members.size();
}
