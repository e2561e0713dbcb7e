// The linker folds the two functions into one.
namespace shop {
__attribute__((noinline)) int count_of(volatile int *n) { return *n * 3 + *n * *n + 1; }
__attribute__((noinline)) int age_of(volatile int *n) { return *n * 3 + *n * *n + 1; }
}
int number, (*volatile pointer)(volatile int *) = shop::age_of;
int main() {
  int sum = shop::count_of(&number);
  sum += shop::age_of(&number);
  return sum + pointer(&number) - 3;
}
