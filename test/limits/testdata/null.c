/* Crashes on a line of the file that SOURCE names. */
#ifdef SOURCE
#line 1 SOURCE
#endif
int load(int *p) { return *p; }
int main(void) { return load(0); }
