// What stands for a call, a member or a time. A comment of the form "name = value" gives what a report must show.
#include <any>
#include <chrono>
#include <functional>
#include <string>

struct Widget {
    int width, height;
    void resize(int) {}
    virtual void draw() {}
    virtual void hide() {}
};
struct Adder { int operator()(int n) const { return n + 1; } };
int twice(int n) { return 2 * n; }

int *volatile nowhere;
template <typename... Objects> void keep(Objects &...) { *nowhere = 1; }

int main()
{
    Widget widget;
    std::function<int(int)> plain = twice;       // plain = std::function containing ADDRESS <twice(int)>
    std::function<int(int)> object = Adder();    // object = std::function containing Adder
    std::function<int(int)> unset;               // unset = std::function (empty)
    std::any small = 42;                         // small = std::any containing 42
    std::any large = std::string("text");        // large = std::any containing "text"
    std::any none;                               // none = std::any (empty)
    auto field = &Widget::height;                // field = &Widget::height
    int Widget::*no_field = nullptr;             // no_field = nullptr
    auto method = &Widget::resize;               // method = ADDRESS <Widget::resize(int)>
    auto first = &Widget::draw;                  // first = <virtual function 0 of Widget>
    auto second = &Widget::hide;                 // second = <virtual function 1 of Widget>
    void (Widget::*no_method)() = nullptr;       // no_method = nullptr
    std::chrono::milliseconds timeout(250);      // timeout = 250ms
    std::chrono::duration<double> elapsed(1.5);  // elapsed = 1.5s
    std::chrono::hours back(-2);                 // back = -2h
    keep(widget, plain, object, unset, small, large, none, field, no_field, method, first, second, no_method, timeout, elapsed, back);
}
