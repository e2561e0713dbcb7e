// See shop.cpp for the lines at the end.
#include <windows.h>

namespace game {
enum Mode { Easy, Hard = 4 };
struct Base { int id = 1; };
struct Extra { int bonus = 2; };
struct Player : Base, Extra {
    int score = 50;
    static int count;
    void hit(Extra *extra);
};
int Player::count = 3;
Mode mode = Hard;
}

static int lives[3] = {7, 8, 9};
thread_local int turn = 1;
volatile int *nowhere;

int round() { static int rounds = 10; return ++rounds; }

void game::Player::hit(Extra *extra) {
    turn = 12;
    SetLastError(5);
    *nowhere = lives[extra->bonus];
}

int main() {
    game::Player player;
    round();
    player.hit(&player);
}

//? *this ==> {<game::Base> = {id = 1}, <game::Extra> = {bonus = 2}, score = 50}
//? score + id + count ==> 54
//? game::mode == Hard ==> true
//? lives[1]@2 ==> {8, 9}
//? ((Player *)extra)->score ==> 50
//? sizeof(game::Player) + sizeof(long) ==> 16
//? player.score ==> 50
//? round::rounds ==> 11
//? $err ==> 5
//? livse ==> !*did you mean `lives`?
