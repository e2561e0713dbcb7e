// Throws as MSVC's C++ runtime does, in a program that has no runtime.
#ifdef _WIN64
#define ON_X64(x) , x
#else
#define ON_X64(x)
#endif
using Word = decltype(sizeof 0);

extern "C" {
__declspec(dllimport) void __stdcall RaiseException(unsigned, unsigned, unsigned, const Word *);
extern const char __ImageBase;
extern const void *const typeInfoTable __asm__("??_7type_info@@6B@") = nullptr;
}

struct _ThrowInfo;
extern "C" void __stdcall _CxxThrowException(void *object, _ThrowInfo *info)
{
    const Word parameters[] = {0x19930520, Word(object), Word(info) ON_X64(Word(&__ImageBase))};
    RaiseException(0xe06d7363, 1, sizeof parameters / sizeof(Word), parameters);
}

// The layout of Microsoft's own string and vector.
namespace std {
template <class T, class Traits = void> struct basic_string {
    union { T _Buf[16 / sizeof(T)]; const T *_Ptr; } _Bx;
    Word _Mysize, _Myres;
};
template <class T, class Allocator = void> struct vector { T *_Myfirst, *_Mylast, *_Myend; };
}

namespace bank {
struct Error {};
template <class T> struct Overdrawn : Error { T amount; };

__declspec(noinline) int withdraw(int amount)
{
    if (amount > 10)
        throw Overdrawn<int>{{}, amount}; // @withdraw
    return amount;
}
}

extern "C" int start()
{
    int amounts[] = {4, 7};
    std::basic_string<char> brief = {{"rent"}, 4, 15};
    std::basic_string<wchar_t> lengthy = {{._Ptr = L"the month's rent"}, 16, 23};
    std::vector<int> payments = {amounts, amounts + 2, amounts + 2};
    return bank::withdraw(11) + 1; // @start
}
