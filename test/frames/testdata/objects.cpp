// C++ objects. A comment of the form "name = value" gives what a report must show.
#include <string>
#include <string_view>
#include <vector>

#include "elsewhere.h"

#define APART __attribute__((noinline))
#define KEEP(x) __asm__ volatile("" : : "r"(&(x)) : "memory")

namespace shapes {
enum class Fill { None, Solid };
enum Side { Left, Right };
struct Tag {};
struct Base { int id = 1; };
struct Shared { int uses = 2; };
struct Square : Base, Tag, virtual Shared {
    static int made;
    double side = 1.5;
    virtual ~Square() = default;
    int area(const std::string &unit, int &calls, Fill fill);
};
}

int *volatile nowhere;

APART int crash()
{
    *nowhere = 1;
    return *nowhere;
}

template <typename... Parts> APART int sum(Parts... parts) { return crash() + (parts + ...); }

APART int shapes::Square::area(const std::string &unit, int &calls, Fill fill)
{
    int result = sum(1, 2L);                 // unit = @ADDRESS: "cm"
    KEEP(unit); KEEP(calls);                 // calls = @ADDRESS: 41
    return result + int(fill) + id;          // fill = shapes::Fill::Solid
}

int main(int argc, char **)
{
    shapes::Square square;                   // square = {<shapes::Base> = {id = 1}, <shapes::Shared> = {uses = 2}, side = 1.5}
    shapes::Side side = shapes::Right;       // side = shapes::Right
    std::string brief = "cm";                // brief = "cm"
    std::string lengthy(30, 'x');            // lengthy = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
    std::string binary("a\0b", 3);           // binary = "a\000b"
    std::string empty;                       // empty = ""
    std::u16string wide = u"sixteen";        // wide = "sixteen"
    std::string_view view = "a view, cut";   // view = "a view"
    std::vector<int> numbers{1, 2, 3};       // numbers = std::vector of length 3 = {1, 2, 3}
    std::vector<int> none;                   // none = std::vector of length 0 = {}
    std::vector<bool> bits{true, false};     // bits = std::vector of length 2 = {true, false}
    std::vector<std::string> words{"a", "b"}; // words = std::vector of length 2 = {"a", "b"}
    shapes::Elsewhere apart[2];              // apart = {{number = 9}, {number = 9}}
    int count = 41;
    view.remove_suffix(5);
    KEEP(square); KEEP(side); KEEP(brief); KEEP(lengthy); KEEP(binary); KEEP(empty); KEEP(wide); KEEP(view);
    KEEP(numbers); KEEP(none); KEEP(bits); KEEP(words); KEEP(apart);
    int result = square.area(brief, count, shapes::Fill(argc));
    KEEP(square); KEEP(side); KEEP(view);
    return result;
}
