/* Code at the limits of what can be patched. None of it runs. */
#define FUNCTION(body) ".text\n.type large, @function\nlarge:\n.cfi_startproc\n" body "\nret\n.cfi_endproc\n.size large, . - large\n"

#if defined(FAR)
__asm__(".pushsection .far, \"ax\"\nret\n.popsection");
#elif defined(MANY) /* With no symbols, each return ends a piece. */
__asm__(FUNCTION("") ".fill 24 << 20, 1, 0xc3");
#elif defined(LONG)
__asm__(FUNCTION(".fill 24 << 20, 1, 0x50"));
#elif defined(TANGLED) /* It is just short enough. Each of its first exits needs an island, and the others have no room at all. */
__asm__(FUNCTION(".rept 30000\njz 1f\ncall main\npop %rbx\nret\n1: endbr64\nmovq $1, 1000(%rsp)\n.endr\n"
                 ".rept 30000\njz 1f\nint3\nret\n1: int3\n.endr"));
#endif

int main(void) { return 3; }
