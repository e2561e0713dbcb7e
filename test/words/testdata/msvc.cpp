// Throws a THROWN as MSVC's C++ runtime does, in a program that has no runtime.
using Word = decltype(sizeof 0);

extern "C" {
__declspec(dllimport) void __stdcall RaiseException(unsigned, unsigned, unsigned, const Word *);
extern const char __ImageBase;
extern const void *const typeInfoTable __asm__("??_7type_info@@6B@") = nullptr;
}
void operator delete(void *) {}
void operator delete(void *, Word) {}

struct _ThrowInfo;
extern "C" __declspec(noinline) void __stdcall _CxxThrowException(void *object, _ThrowInfo *info)
{
    const Word parameters[] = {0x19930520, Word(object), Word(info), Word(&__ImageBase)};
    RaiseException(0xe06d7363, 1, sizeof(Word) == 8 ? 4 : 3, parameters);
}

namespace std {
// It has the layout of Microsoft's own, and makes the same choice.
class exception {
    const char *text;
public:
    exception(const char *text = nullptr) : text(text) {}
    virtual ~exception() {}
    virtual const char *what() const { return text ? text : "Unknown exception"; }
};
}

struct Tagged {
    virtual ~Tagged() {}
    int tag = 7;
};
struct Second : Tagged, std::exception {
    Second() : exception("second base") {}
};
struct Shared : Tagged, virtual std::exception {
    Shared() : exception("virtual base") {}
};
struct Constant : std::exception {
    Constant() : exception("the base's") {}
    const char *what() const override { return "its own"; }
};

extern "C" int start() { throw THROWN(); }
