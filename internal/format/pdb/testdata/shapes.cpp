// A library with inlined calls and many kinds of type, which needs no C runtime.
namespace geo {
enum class Colour : short { red = -1, green = 300 };
struct Base { long long id; };
struct Shape : Base {
    unsigned sides : 3, filled : 1;
    Colour colour;
    const char *const *names;
    int (*area)(const Shape &, ...);
    double corners[4][2];
    int Base::*member;
    int scaled(int by) const;
};

volatile int sink;
static inline int twice(int n) { sink = n; return sink * 2; }
static inline int sum(int n)
{
    int total = 0;
    for (int i = 0; i < n; i++)
        total += twice(i) + twice(total);
    return total;
}

int Shape::scaled(int by) const
{
    if (by > sink)
        return sum(by) + sides;
    return twice(sum(filled));
}
}

extern "C" int __stdcall start(geo::Shape *shape, int by) { return shape->scaled(by) + geo::sum(by); }
extern "C" int _fltused = 0;
