package value

import (
	"fmt"
	"strings"
)

// printer opens a library's type as its contents.
type printer func(*object) Node

// printersFor returns the printers of a family of types, in the order that they are tried.
func printersFor(family string) []printer {
	if open := cxxPrinters(family); open != nil {
		return open
	}
	return rustPrinters(family)
}

func cxxPrinters(family string) []printer {
	switch family {
	case "std::basic_string<":
		return []printer{cxxString}
	case "std::basic_string_view<":
		return []printer{cxxStringView}
	case "std::filesystem::path", "std::filesystem::__cxx11::path":
		return []printer{cxxPath}
	case "std::vector<":
		return []printer{cxxBitVector, cxxVector}
	case "std::array<":
		return []printer{cxxArray}
	case "std::span<", "std::initializer_list<":
		return []printer{cxxSpan}
	case "std::deque<":
		return []printer{gnuDeque, llvmDeque, microsoftDeque}
	case "std::list<":
		return []printer{cxxList}
	case "std::forward_list<":
		return []printer{cxxForwardList}
	case "std::map<", "std::multimap<", "std::set<", "std::multiset<":
		return []printer{cxxTree}
	case "std::unordered_map<", "std::unordered_multimap<", "std::unordered_set<", "std::unordered_multiset<":
		return []printer{cxxHashTable, cxxList}
	case "std::stack<", "std::queue<", "std::priority_queue<":
		return []printer{adaptorOf("c")}
	case "std::pair<":
		return []printer{cxxPair}
	case "std::tuple<":
		return []printer{cxxTuple}
	case "std::optional<":
		return []printer{cxxOptional}
	case "std::variant<":
		return []printer{cxxVariant}
	case "std::atomic<":
		return []printer{cxxAtomic}
	case "std::reference_wrapper<":
		return []printer{cxxReferenceWrapper}
	case "std::chrono::duration<":
		return []printer{cxxDuration}
	case "std::function<":
		return []printer{gnuFunction}
	case "std::any":
		return []printer{gnuAny}
	case "std::unique_ptr<":
		return []printer{cxxUniquePointer}
	case "std::shared_ptr<", "std::weak_ptr<":
		return []printer{cxxSharedPointer}
	}
	return nil
}

// rustPrinters goes by a type's crate and its own name, since the modules between them change with releases.
func rustPrinters(family string) []printer {
	switch rustFamily(family) {
	case "&str", "alloc::String", "&std::Path", "std::PathBuf", "&std::OsStr", "std::OsString":
		return []printer{rustString}
	case "&core::CStr", "&std::CStr", "alloc::CString", "std::CString":
		return []printer{rustCString}
	case "&[":
		return []printer{rustSlice}
	case "alloc::Vec<":
		return []printer{rustVec}
	case "alloc::VecDeque<":
		return []printer{rustVecDeque}
	case "alloc::LinkedList<":
		return []printer{rustLinkedList}
	case "alloc::BinaryHeap<":
		return []printer{adaptorOf("data")}
	case "std::HashMap<", "std::HashSet<", "hashbrown::HashMap<", "hashbrown::HashSet<":
		return []printer{rustHashTable}
	case "alloc::BTreeMap<", "alloc::BTreeSet<":
		return []printer{rustBTree}
	case "&dyn":
		return []printer{rustTraitObject}
	case "alloc::Box<":
		return []printer{rustUnsizedBox}
	case "alloc::Rc<", "alloc::Arc<", "alloc::Weak<":
		return []printer{rustCounted}
	case "core::Ref<", "core::RefMut<":
		return []printer{rustBorrow}
	case "std::MutexGuard<", "std::RwLockReadGuard<", "std::RwLockWriteGuard<":
		return []printer{rustGuard}
	case "core::RefCell<":
		return []printer{rustRefCell}
	case "std::Mutex<", "std::RwLock<":
		return []printer{rustLock}
	case "core::Cell<", "core::UnsafeCell<", "core::OnceCell<", "core::ManuallyDrop<", "core::MaybeDangling<", "core::NonNull<", "core::Pin<",
		"core::NonZero<", "core::Niche":
		return []printer{rustWrapper}
	case "std::Repr":
		return []printer{rustPackedError}
	case "core::Atomic":
		return []printer{rustAtomic}
	}
	return nil
}

// rustFamily leaves out a name's modules and `mut`, and what tells atomic types, numbers with a niche, or traits, from each other.
func rustFamily(family string) string {
	family = strings.Replace(family, "&mut ", "&", 1)
	crate, _, qualified := strings.Cut(family, "::")
	switch {
	case strings.HasPrefix(family, "&dyn ") || strings.HasPrefix(family, "&(dyn "):
		return "&dyn"
	case strings.HasPrefix(family, "core::sync::atomic::Atomic"):
		return "core::Atomic"
	case strings.HasPrefix(family, "core::num::niche_types::"):
		return "core::Niche"
	case qualified:
		return crate + "::" + lastName(family)
	}
	return family
}

func lastName(path string) string { return path[strings.LastIndex(path, ":")+1:] }

func (v Value) openByPrinter() (Node, bool) {
	family, library := familyOf(v.Type)
	title := strings.TrimSuffix(family, "<")
	if cxxPrinters(family) == nil {
		title = lastName(title)
	}
	if library == debugABI {
		v = v.base(family)
	}
	for _, open := range printersFor(family) {
		if v.unborn {
			return leaf(Invalid), true
		}
		o := object{Value: v, title: title}
		switch node := open(&o); {
		case o.unknown:
		case o.absent != Present:
			return leaf(o.absent), true
		default:
			return node, true
		}
	}
	return Node{}, false
}

// base returns the value's base class of some family, or the value if it has none.
func (v Value) base(family string) Value {
	for child := range v.Members() {
		if child.Base && isFamily(child.Type, family) {
			return child.Value
		}
	}
	return v
}

// titled heads a container's elements with its name and length.
func (o *object) titled(elements Node) Node {
	switch {
	case elements.Shape == Leaf:
	case elements.Length == uncounted:
		elements.Summary = fmt.Sprintf("%s of length over %d", o.title, maxCounted)
	default:
		elements.Summary = fmt.Sprintf("%s of length %d", o.title, elements.Length)
	}
	return elements
}

// adaptorOf returns the printer of a container that keeps its elements in another.
func adaptorOf(member string) printer {
	return func(o *object) Node {
		inner := o.member(member)
		// Damaged debug info could make two adaptors hold each other.
		if _, isAdaptor := inner.find("c", "data"); !o.require(!isAdaptor) {
			return Node{}
		}
		elements := inner.Open()
		o.require(elements.Shape == List || elements.Shape == Leaf)
		return o.titled(elements)
	}
}
