package value

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/backtrail/backtrail/internal/cpu"
	"github.com/backtrail/backtrail/internal/debuginfo"
)

// heap lays out a container by hand, in words. The container is at its start.
type heap []int64

func (h *heap) allocate(words int) int64 {
	*h = append(*h, make([]int64, words)...)
	return dataAt + 8*int64(len(*h)-words)
}

func (h *heap) set(address int64, words ...int64) { copy((*h)[(address-dataAt)/8:], words) }

// wordsOf returns a struct with a word for each name. Those in special have another type.
func wordsOf(tag, names string, special map[string]*debuginfo.Type) *debuginfo.Type {
	t := structOf(tag, 0)
	for name := range strings.FieldsSeq(names) {
		member := field(name, integer(8), t.Size)
		if special[name] != nil {
			member.Type = special[name]
		}
		t.Layout().Members, t.Size = append(t.Layout().Members, member), t.Size+member.Type.Size
	}
	return t
}

func template(t *debuginfo.Type, parameters ...*debuginfo.Type) *debuginfo.Type {
	t.Layout().Parameters = parameters
	return t
}

// withNodes returns a container whose allocator names its nodes' class.
func withNodes(tag, names, nodeTag, nodeNames string) *debuginfo.Type {
	allocator := template(structOf("std::allocator<"+nodeTag+" >", 0), wordsOf(nodeTag, nodeNames, nil))
	return wordsOf(tag, "allocator "+names, map[string]*debuginfo.Type{"allocator": allocator})
}

func withHead(tag, nodeNames string) *debuginfo.Type {
	return wordsOf(tag, "_Myhead _Mysize", map[string]*debuginfo.Type{"_Myhead": pointerTo(wordsOf("node", nodeNames, nil))})
}

// tree lays out a random one, whose nodes each have three links, as links orders them, and an element.
func (h *heap) tree(random *rand.Rand, items []int64, parent, none int64, links func(left, right, parent int64) []int64) int64 {
	if len(items) == 0 {
		return none
	}
	node, middle := h.allocate(4), random.IntN(len(items))
	left, right := h.tree(random, items[:middle], node, none, links), h.tree(random, items[middle+1:], node, none, links)
	h.set(node, append(links(left, right, parent), items[middle])...)
	return node
}

// list lays out nodes of two links and an element, and returns the first and the last.
func (h *heap) list(items []int64, end int64, links func(next, previous int64) []int64) (first, last int64) {
	nodes := []int64{end}
	for range items {
		nodes = append(nodes, h.allocate(3))
	}
	nodes = append(nodes, end)
	for i, item := range items {
		h.set(nodes[i+1], append(links(nodes[i+2], nodes[i]), item)...)
	}
	return nodes[1], nodes[len(items)]
}

func forwards(a, b int64) []int64  { return []int64{a, b} }
func backwards(a, b int64) []int64 { return []int64{b, a} }

// layout is one library's form of a container of words. The names and their order are those of the library's source.
type layout struct {
	kind *debuginfo.Type
	// linksBack is set where each link is matched by one back, so that no damage to one can bring up a false element.
	linksBack bool
	fill      func(h *heap, random *rand.Rand, items []int64)
}

func layouts() []layout {
	rawTable := template(wordsOf("RawTable", "ctrl bucket_mask growth_left items", nil), wordsOf("(i64, ())", "__0 __1", map[string]*debuginfo.Type{"__1": structOf("()", 0)}))
	return []layout{
		{withNodes("std::set<long>", "_M_header left right _M_node_count", "std::_Rb_tree_node<long>", "_M_parent _M_left _M_right _M_storage"), true,
			func(h *heap, random *rand.Rand, items []int64) {
				root := h.tree(random, items, dataAt, 0, func(l, r, p int64) []int64 { return []int64{p, l, r} })
				h.set(dataAt, root, 0, 0, int64(len(items)))
			}},
		{withNodes("std::__1::set<long>", "__end_node_ __size_", "std::__1::__tree_node<long>", "__left_ __right_ __parent_ __value_"), true,
			func(h *heap, random *rand.Rand, items []int64) {
				h.set(dataAt, h.tree(random, items, dataAt, 0, func(l, r, p int64) []int64 { return []int64{l, r, p} }), int64(len(items)))
			}},
		{withHead("std::set<long>", "_Left _Parent _Right _Myval"), true, func(h *heap, random *rand.Rand, items []int64) {
			head := h.allocate(4)
			h.set(head, 0, h.tree(random, items, head, head, func(l, r, p int64) []int64 { return []int64{l, p, r} }))
			h.set(dataAt, head, int64(len(items)))
		}},
		{withNodes("std::__cxx11::list<long>", "_M_node last _M_size", "std::_List_node<long>", "_M_next _M_prev _M_storage"), true,
			func(h *heap, _ *rand.Rand, items []int64) {
				first, last := h.list(items, dataAt, forwards)
				h.set(dataAt, first, last, int64(len(items)))
			}},
		{withNodes("std::__1::list<long>", "__end_ first __size_", "std::__1::__list_node<long>", "__prev_ __next_ __value_"), true,
			func(h *heap, _ *rand.Rand, items []int64) {
				first, last := h.list(items, dataAt, backwards)
				h.set(dataAt, last, first, int64(len(items)))
			}},
		{withHead("std::unordered_set<long>", "_Next _Prev _Myval"), true, func(h *heap, _ *rand.Rand, items []int64) {
			head := h.allocate(3)
			first, last := h.list(items, head, forwards)
			h.set(head, first, last)
			h.set(dataAt, head, int64(len(items)))
		}},
		{withNodes("std::unordered_set<long>", "_M_before_begin _M_element_count", "std::__detail::_Hash_node<long>", "_M_nxt hash _M_storage"), false,
			func(h *heap, _ *rand.Rand, items []int64) {
				first, _ := h.list(items, 0, forwards)
				h.set(dataAt, first, int64(len(items)))
			}},
		{wordsOf("std::deque<long>", "_Map _Mapsize _Myoff _Mysize", map[string]*debuginfo.Type{"_Map": pointerTo(pointerTo(integer(8)))}), false,
			func(h *heap, random *rand.Rand, items []int64) {
				const blocks, perBlock = 32, 2
				table, start := h.allocate(blocks), random.Int64N(blocks*perBlock)
				storage := h.allocate(blocks * perBlock)
				for i := range int64(blocks) {
					h.set(table+8*i, storage+8*perBlock*i)
				}
				for i, item := range items {
					h.set(storage+(start+int64(i))%(blocks*perBlock)*8, item)
				}
				h.set(dataAt, table, blocks, start, int64(len(items)))
			}},
		{template(wordsOf("alloc::collections::VecDeque<i64>", "ptr cap head len", nil), integer(8)), false, func(h *heap, random *rand.Rand, items []int64) {
			const capacity = 50
			storage, start := h.allocate(capacity), random.Int64N(capacity)
			for i, item := range items {
				h.set(storage+(start+int64(i))%capacity*8, item)
			}
			h.set(dataAt, storage, capacity, start, int64(len(items)))
		}},
		{wordsOf("std::collections::HashSet<i64>", "table", map[string]*debuginfo.Type{"table": rawTable}), false, func(h *heap, _ *rand.Rand, items []int64) {
			// Eight control bytes are a word, and the same in either byte order, if they are all full or all empty.
			const buckets = 64
			h.allocate(buckets)
			control := h.allocate(buckets / 8)
			h.set(control, slices.Repeat([]int64{-1}, buckets/8)...)
			for i, item := range items {
				h.set(control+int64(i)/8*8, 0)
				h.set(control-8*int64(i+1), item)
			}
			h.set(dataAt, control, buckets-1, 0, int64(len(items)))
		}},
	}
}

// example returns a container of small numbers, which cannot be taken for links.
func (l layout) example(random *rand.Rand) (h heap, items []int64) {
	for i := range 8 * random.IntN(6) {
		items = append(items, int64(100+i))
	}
	h.allocate(4)
	l.fill(&h, random, items)
	return h, items
}

func (l layout) text(arch *cpu.Arch, h heap) string {
	return valueOver(arch, l.kind, numbers(arch, 8, h...)).Text()
}

func listed(items []int64) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(items), " ", ", "), "[]")
}

func TestContainersGiveTheirElements(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for _, l := range layouts() {
		for i := range 40 {
			h, items := l.example(random)
			want := " of length " + strconv.Itoa(len(items)) + " = {" + listed(items) + "}"
			if got := l.text(bothOrders[i%2], h); !strings.HasSuffix(got, want) {
				t.Fatalf("%s is %s, want%s", l.kind.Tag, got, want)
			}
		}
	}
}

// After one word is overwritten, a container is whole or says that it is not, and shows no element but its own.
func TestDamagedContainersInventNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for _, l := range layouts() {
		for range 500 {
			h, items := l.example(random)
			at := random.IntN(len(h))
			if slices.Contains(items, h[at]) {
				continue
			}
			h[at] = []int64{0, 1e9, random.Int64(), h[random.IntN(len(h))], dataAt}[random.IntN(5)]
			got := l.text(bigEndian, h)
			if len(got) > 2*maxText {
				t.Fatalf("%s has %d bytes of text", l.kind.Tag, len(got))
			}
			if !l.linksBack || got == string(Invalid) || strings.HasSuffix(got, "= {"+listed(items)+"}") {
				continue
			}
			_, shown, _ := strings.Cut(got, "{")
			shown, saysSo := strings.CutSuffix(shown, ", "+string(Corrupt)+"}")
			for item := range strings.SplitSeq(shown, ", ") {
				n, _ := strconv.ParseInt(item, 10, 64)
				i := slices.Index(items, n)
				if !saysSo || i < 0 {
					t.Fatalf("with word %d as %#x, %s is %s", at, h[at], l.kind.Tag, got)
				}
				items = items[i+1:]
			}
		}
	}
}

func FuzzContainers(f *testing.F) {
	all, random := layouts(), rand.New(rand.NewPCG(1, 2))
	for i, l := range all {
		h, _ := l.example(random)
		f.Add(uint8(i), numbers(bigEndian, 8, h...))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		if got := valueOver(bigEndian, all[int(which)%len(all)].kind, data).Text(); got == "" || len(got) > 2*maxText {
			t.Errorf("its text has %d bytes", len(got))
		}
	})
}
