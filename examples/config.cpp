// Asks for a setting that is not there, on a thread that does not catch.
#include <map>
#include <string>
#include <thread>

class Config {
public:
    int limit(const std::string &key) const
    {
        return limits.at(key);
    }

private:
    std::map<std::string, int> limits{{"clients", 64}, {"rate", 100}};
};

static void serve(const Config &config)
{
    config.limit("burst");
}

int main()
{
    Config config;
    std::thread worker(serve, std::cref(config));
    worker.join();
}
