package origin

import (
	"strings"

	"github.com/backtrail/backtrail/internal/names"
)

// runtimeNamespaces are those of the C++ runtimes. A program's own may start with underscores too.
const runtimeNamespaces list = " std stdext __gnu_cxx __gnu_debug __cxxabiv1 __pstl libunwind Concurrency" +
	" __sanitizer __interception __asan __hwasan __lsan __msan __tsan __ubsan "

// dependencyNamespaces are those of libraries that are often linked in from an archive with no debug info.
const dependencyNamespaces list = " testing benchmark Catch doctest boost absl fmt spdlog nlohmann "

// customizable are the templates in std that programs specialize for their own types.
const customizable list = " hash less equal_to formatter swap default_delete "

// cLibrary holds the functions that a crash or a wait passes through, and whose names are not
// reserved by their spelling. They matter where the C library is linked in, with no debug info.
const cLibrary list = " abort raise gsignal kill tgkill exit quick_exit syscall clone clone3 start_thread thread_start libc_start_main_stage2" +
	" call_init call_fini frame_dummy a_crash execute_native_thread_routine" +
	" malloc calloc realloc reallocarray free cfree memalign aligned_alloc posix_memalign malloc_printerr malloc_consolidate" +
	" sysmalloc munmap_chunk mremap_chunk unlink_chunk tcache_get tcache_put tcache_init tcache_thread_shutdown get_meta alloc_slot" +
	" memchr memcmp memcpy memmove mempcpy memrchr memset bcmp stpcpy stpncpy strcasecmp strcat strchr strchrnul strcmp strcpy strcspn" +
	" strdup strlen strncasecmp strncat strncmp strncpy strndup strnlen strrchr strspn strstr strtok strtok_r wcscmp wcscpy wcslen" +
	" atof atoi atol strtod strtol strtoll strtoul strtoull getenv qsort qsort_r msort_with_tmp bsearch longjmp siglongjmp" +
	" printf fprintf sprintf snprintf asprintf vprintf vfprintf vsprintf vsnprintf vasprintf buffered_vfprintf printf_positional printf_core" +
	" scanf fscanf sscanf vfscanf vsscanf puts fputs fputc putc fgets fgetc getc getline getdelim fread fwrite fflush fopen fclose fseek ftell" +
	" read write readv writev pread pwrite open close accept accept4 connect recv recvfrom recvmsg send sendto sendmsg" +
	" poll ppoll select pselect epoll_wait epoll_pwait pause sleep usleep nanosleep clock_nanosleep sigsuspend sigwait sched_yield" +
	" wait waitpid wait4 system sem_wait sem_timedwait do_futex_wait futex_wait" +
	" uw_init_context_1 uw_frame_state_for uw_update_context uw_update_context_1" +
	" terminate invoke_main mainCRTStartup wmainCRTStartup WinMainCRTStartup wWinMainCRTStartup" +
	" _start _start_c _exit _assert _wassert _purecall _initterm _invalid_parameter _invalid_parameter_noinfo" +
	" _invalid_parameter_noinfo_noreturn _invoke_watson _free_base _malloc_base rust_begin_unwind rust_panic rust_eh_personality "

// cLibraryPrefixes start more of them.
const cLibraryPrefixes list = " _int_ _dl_ _mid_memalign pthread_ "

// ofC judges a function in C or C++, given what its file's folder says.
func ofC(function, file string, byFile Origin) Origin {
	name, _, _ := strings.Cut(names.Bare(function), "@")
	scope, member, scoped := strings.Cut(name, "::")
	member, _, _ = strings.Cut(strings.TrimPrefix(member, "__1::"), "::")
	switch {
	case scoped && runtimeNamespaces.has(scope):
		if file == "" || !customizable.has(member) {
			return Runtime
		}
	case scoped && file == "" && dependencyNamespaces.has(scope):
		return Dependency
	case !scoped && inCLibrarySource(file) && function != "main":
		return Runtime
	case !scoped && isReserved(name, function):
		// A program may have a read or a __helper of its own. Distributions' C libraries record relative paths.
		if byFile != Own || file == "" || isRelativeCFile(file) {
			return Runtime
		}
	}
	return byFile
}

// cLibraryFolders are where glibc and musl keep the functions of cLibrary.
const cLibraryFolders list = " assert csu debug elf env exit io libio malloc misc nptl posix prng setjmp signal stdio stdio-common stdlib string thread unistd "

func isRelativeCFile(file string) bool {
	folder, _, _ := strings.Cut(strings.TrimPrefix(file, "src/"), "/")
	return cLibraryFolders.has(folder)
}

func isReserved(name, function string) bool {
	if strings.HasPrefix(name, "operator new") || strings.HasPrefix(name, "operator delete") {
		return true
	}
	// The compiler makes these up to hold the program's initializers.
	if strings.HasPrefix(name, "__static_initialization") || strings.HasPrefix(name, "__cxx_global_") || strings.HasPrefix(name, "_GLOBAL__") {
		return false
	}
	if len(name) > 1 && name[0] == '_' && (name[1] == '_' || 'A' <= name[1] && name[1] < 'Z') {
		return true
	}
	// A name with parameter types is not C's. A clone has a suffix, as in unlink_chunk.isra.0.
	stem, _, _ := strings.Cut(name, ".")
	return !strings.Contains(function, "(") && cLibrary.has(stem) || cLibraryPrefixes.matches(name, strings.HasPrefix)
}
