// Each line that starts with //? is an expression and its value, in which * stands for any text.
// A value that starts with ! is an error.
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace shop {
enum Size { Small, Large = 5 };
enum class Colour : unsigned char { Red = 1, Blue = 200 };
inline namespace v2 { int release = 2; }
namespace { int hidden = 9; }
typedef unsigned short Code;

struct Tagged { long tag = 11; virtual ~Tagged() {} };
struct Item { int price = 30; static int made; virtual ~Item() {} };
struct Book : Tagged, Item { int pages = 412; };
struct Left { int left = 1; };
struct Right { int right = 2; };
struct Both : Left, Right { int both = 3; };
int Item::made = 17;

template <class T> struct Box { T held; static int count; };
template <class T> int Box<T>::count = sizeof(T);
Box<unsigned long> wide{5};
Box<const char *> named{"lid"};
}

namespace settings { double ratio = 1.5; }
using namespace settings;

struct Request {
    const char *url = "/a";
    std::map<std::string, std::string> headers{{"host", "example.org"}, {"accept", "*/*"}};
    std::unordered_map<int, shop::Size> sizes{{7, shop::Large}};
    std::vector<int> ids{10, 20, 30, 40};
    std::unique_ptr<shop::Book> book{new shop::Book};
    unsigned flags : 3;
    union { int number; char bytes[4]; };
};

struct Server {
    int port = 8080;
    static constexpr int limit = 64;
    std::string name = "front";
    void handle(Request *req, shop::Item *item, shop::Right &right);
};

int tickets() { static int issued = 40; return ++issued; }

volatile int *nowhere;
int numbers[6] = {1, 2, 3, 4, 5, 6};
shop::Colour colour = shop::Colour::Blue;
shop::Code code = 7;

void Server::handle(Request *req, shop::Item *item, shop::Right &right) {
    int port = 1;
    int *cursor = &numbers[2];
    auto second = req->ids.begin() + 1;
    { int port = 2; *nowhere = port + *cursor + limit + shop::hidden + !req + !item + right.right + *second; }
}

int main() {
    Server server;
    Request request;
    shop::Both both;
    request.flags = 5;
    request.number = 65;
    int outer = tickets() + shop::Box<char>::count + shop::Box<short>::count;
    server.handle(&request, request.book.get(), both);
    return outer;
}

//? *this ==> {port = 8080, name = "front"}
//? port ==> 2
//? this->port + 1 ==> 8081
//? name ==> "front"
//? name[1] ==> 114 'r'
//? name == "front" && req->url != "/b" ==> true
//? *second ==> 20
//? name.c_str() ==> 0x* "front"
//? Server::handle ==> 0x* <Server::handle*>
//? limit ==> 64
//? req->url ==> 0x* "/a"
//? req->headers["host"] ==> "example.org"
//? req->headers["hots"] ==> !*has no key*did you mean `host`?
//? req->sizes[7] ==> shop::Large
//? req->ids[3] ==> 40
//? req->ids[4] ==> !`4` is out of range: the length of `req->ids` is 4
//? req->ids.size() * 2 ==> 8
//? req->ids[1]@2 ==> {20, 30}
//? req->book->pages ==> 412
//? (*req->book).price ==> 30
//? req->flags - 6 ==> -1
//? req->number ==> 65
//? req->ulr ==> !Request has no member `ulr`; did you mean `url`?
//? outer ==> 44
//? main::outer ==> 44
//? tickets::issued ==> 41
//? shop::Item::made ==> 17
//? item->made ==> 17
//? made ==> !nothing is named `made`; did you mean `shop::Item::made`*
//? shop::hidden + shop::release + shop::v2::release ==> 13
//? shop::Box<short>::count ==> 2
//? shop::Box::count ==> !there are several*
//? sizeof(shop::Box<unsigned long>) == sizeof(long) ==> true
//? ((shop::Box<char const*> *)&shop::named)->held ==> 0x* "lid"
//? ::numbers[1]@4 ==> {2, 3, 4, 5}
//? *cursor@2 ==> {3, 4}
//? cursor@2 ==> {3, 4}
//? cursor - numbers ==> 2
//? cursor[-1] ==> 2
//? *(int (*)[2])cursor ==> {3, 4}
//? numbres ==> !nothing is named `numbres`; did you mean `numbers`?
//? sizeof numbers / sizeof *numbers ==> 6
//? sizeof(shop::Both) ==> 12
//? shop::Both ==> shop::Both, a type of size 12 {*both: int}
//? (shop::Code)-1 ==> 65535
//? (code)-1 ==> 6
//? shop::Large + 1 ==> 6
//? (shop::Size)5 ==> shop::Large
//? colour == shop::Colour::Blue ==> true
//? ((shop::Book *)item)->pages ==> 412
//? (shop::Book *)item == req->book.get() ==> true
//? static_cast<shop::Both &>(right).both ==> 3
//? ((shop::Right *)(shop::Both *)&right)->right ==> 2
//? /x numbers[0]@2 ==> {0x1, 0x2}
//? x/2dw numbers ==> {1, 2}
//? *nowhere ==> !`*nowhere` is at 0x0, where there is no memory
//? &((Request *)0)->url ==> 0x0
//? tickets() ==> !*never run
//? port = 3 ==> !nothing can be changed*
//? 1 / (port - 2) ==> !this divides by zero
