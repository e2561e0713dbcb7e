/* Keeps many parts of a JavaScript engine busy for ever. */
#include "duktape.h"

int main(void) {
    for (;;) {
        duk_context *context = duk_create_heap_default();
        duk_eval_string(context,
                        "var a = []; for (var i = 0; i < 40; i++) a.push({n: Math.sin(i), s: ('x' + i).replace(/(\\d+)/g, '<$1>')});"
                        "a.sort(function (p, q) { return p.n - q.n; }); JSON.parse(JSON.stringify(a)); new Date(i).toISOString();");
        duk_destroy_heap(context);
    }
}
