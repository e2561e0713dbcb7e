// Declarations of every shape, for clang to decorate as Microsoft's compiler would.
namespace std {
class type_info;
struct strong_ordering { int value; };
}
using size = decltype(sizeof 0);

namespace geo {
struct Point { int x, y; void move(int); int norm() const; };
union Bits { int i; float f; };
enum class Colour : char { red };
class Shape {
public:
    Shape() {}
    virtual ~Shape() {}
    virtual int area() const { return 0; }
    static int count;
protected:
    static const char *const label;
private:
    static Point origin[2][3];
};
int Shape::count;
const char *const Shape::label = "shape";
Point Shape::origin[2][3];
struct Named { virtual ~Named() {} virtual const char *name() { return "name"; } };
struct Circle : Shape, Named { const char *name() override { return 0; } };
struct Shared : virtual Shape { Shared() {} int area() const override { return 1; } };
Circle circle;
Shared shared;
}

namespace {
struct Hidden { int f(Hidden *) { return 0; } };
}
int hidden() { return Hidden().f(nullptr); }

struct Operators {
#define BINARY(op) __attribute__((used)) int operator op(int) { return 0; }
    BINARY(+) BINARY(-) BINARY(*) BINARY(/) BINARY(%) BINARY(^) BINARY(&) BINARY(|) BINARY(<) BINARY(>)
    BINARY(+=) BINARY(-=) BINARY(*=) BINARY(/=) BINARY(%=) BINARY(^=) BINARY(&=) BINARY(|=) BINARY(=)
    BINARY(<<) BINARY(>>) BINARY(<<=) BINARY(>>=) BINARY(==) BINARY(!=) BINARY(<=) BINARY(>=) BINARY(<=>)
    BINARY(&&) BINARY(||) BINARY(++) BINARY(--) BINARY(->*) BINARY([]) BINARY(())
    __attribute__((used)) operator const geo::Point *() const volatile { return 0; }
    __attribute__((used)) void left() & {}
    __attribute__((used)) void right() const && {}
    __attribute__((used)) static void *operator new[](size) noexcept { return 0; }
    __attribute__((used)) static void operator delete(void *) {}
};
long double operator""_km(long double x) { return x; }
void __stdcall standard(int, ...) {}
void __fastcall fast(void (__stdcall *)(int) noexcept) {}
void __vectorcall vector(int *__restrict, __unaligned short *) {}
int (*(*returnsPointer(char))(long))[4] { return 0; }
int (geo::Point::*method)() const;
int geo::Point::*field;
int (geo::Shape::*virtualMethod)() const = &geo::Shape::area;

template <class... T> struct Pack {};
template <auto Value> struct Auto { static void f() {} };
template <int N, int *P, void (geo::Point::*M)(int)> struct Values { static void f() {} };
int global;
template struct Values<-17, &global, &geo::Point::move>;
template struct Auto<42>;

template <class A> struct Box {
    Box() {}
    ~Box() {}
    template <class B> Box(B *, int) {}
    template <class B> static void pair(A, B, A, B) {}
    template <class B> operator Pack<A, B>() { return {}; }
    static int local() {
        static Box once;
        return [](Box *) { return 1; }(&once);
    }
};

template <class A, class B> void usePair() {
    Box<A> box(static_cast<Pack<B> *>(nullptr), 0);
    Pack<A, B> converted = box;
    auto volatile address = &Box<A>::template pair<B>;
    Box<A>::local();
}
template <class A, class... B> void useWith() { (usePair<A, B>(), ...); }
template <class... T> void useAll() { (useWith<T, T...>(), ...); }

void everything() {
    useAll<int, unsigned long long, wchar_t, char16_t, bool, decltype(nullptr), const char *, volatile double &,
           geo::Point, const geo::Shape &, geo::Bits &&, geo::Colour, int *const *, int (&)[3][5], const char (*)[2],
           void (*)(geo::Point, geo::Point, ...), int geo::Point::*, int (geo::Point::*)() const,
           Pack<>, Pack<int[4], const int, void(int)>, Box<Box<geo::Point *>>>();
}
