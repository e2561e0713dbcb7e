struct opaque { int secret; };

static struct opaque object = {42};
struct opaque *handle = &object;
int table[] = {1, 2, 3};
static int count = 2;
// The C library has a local of this name on its way to abort.
int tid = 5;

int other(void) { return count; }
