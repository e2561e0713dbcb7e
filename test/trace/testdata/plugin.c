/* Built under several names, it gives libraries whose code is at the same offsets. */
static int HELPER(int n) { return n + 1; }

int entry(int n) { return HELPER(n); }
