package debuginfo

import (
	"bytes"
	"cmp"
	stddwarf "debug/dwarf"
	"encoding/binary"
	"hash/crc32"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/backtrail/backtrail/internal/format/dwarf"
)

// nameRow leads from a name to its entry. Both hashes leave out template arguments, which have many spellings.
type nameRow struct {
	// word hashes the name's last part, and path all its parts.
	word, path uint32
	// unit numbers the units that were scanned.
	unit, position uint32
}

const nameRowSize = 16

func hashWord(word []byte) uint32 { return crc32.ChecksumIEEE(word) }

func hashPath(scope, word uint32) uint32 { return (scope<<13|scope>>19)*0x9e3779b1 + word }

// scopeKeys stand for a namespace or a type, while the entries in it are scanned.
type scopeKeys struct {
	// written hashes every scope. visible leaves out those that code may: inline namespaces and plain enums.
	written, visible uint32
	// identity hashes the template arguments too. It tells when two units describe one thing.
	identity uint64
}

var identitySeed = maphash.MakeSeed()

func mix(identity, more uint64) uint64 { return (identity<<29|identity>>35)*0x9e3779b97f4a7c15 + more }

// within returns the keys of a name in the scope, and the hash of its word.
func (s scopeKeys) within(name []byte) (scopeKeys, uint32) {
	bare, _, _ := bytes.Cut(name, []byte("<"))
	word := hashWord(bare)
	return scopeKeys{hashPath(s.written, word), hashPath(s.visible, word), mix(s.identity, maphash.Bytes(identitySeed, name))}, word
}

// inside returns the keys for the children of an entry, given its own and those of its scope.
func inside(e dwarf.Entry, own, outer scopeKeys) scopeKeys {
	if e.Tag() == stddwarf.TagEnumerationType && !e.Attr(stddwarf.AttrEnumClass).Flag() ||
		e.Tag() == stddwarf.TagNamespace && (e.Attr(stddwarf.AttrExportSymbols).Flag() || isLibraryABI(e)) {
		own.visible = outer.visible
	}
	return own
}

// isLibraryABI knows the inline namespaces of the C++ libraries, which DWARF before version 5 does not mark.
func isLibraryABI(namespace dwarf.Entry) bool {
	name := string(namespace.Attr(stddwarf.AttrName).Text())
	return name == "__cxx11" || name == "__1" || name == "__ndk1"
}

// scopeOf returns the keys of the scope that an entry is declared in.
func scopeOf(e dwarf.Entry, depth int) scopeKeys {
	parent := e.Parent()
	if !parent.Valid() || depth > maxNesting {
		return scopeKeys{}
	}
	parent = definitionOf(parent).Declaration()
	outer, name := scopeOf(parent, depth+1), parent.Attr(stddwarf.AttrName).Text()
	if name == nil {
		return outer
	}
	own, _ := outer.within(name)
	return inside(parent, own, outer)
}

// definitionOf sees through a stub for a type unit.
func definitionOf(e dwarf.Entry) dwarf.Entry {
	return cmp.Or(e.Attr(stddwarf.AttrSignature).Entry(), e)
}

// nameScanner lists the names of one unit, or the types of one function.
type nameScanner struct {
	unit  uint32
	found []scannedName
	// byClang is set if the names of templates may lack their arguments.
	byClang bool
	// declared holds the scope of each variable that is only declared, in order of position.
	declared []declaredIn
}

type scannedName struct {
	nameRow
	identity uint64
}

type declaredIn struct {
	position uint32
	scope    scopeKeys
}

func (s *nameScanner) scan(root dwarf.Entry) {
	// C has no nested scopes, but for those of functions.
	flat, inFunction := isC(root.Unit()), root.Tag() == stddwarf.TagSubprogram
	s.byClang = IsCxx(root.Unit()) && !bytes.HasPrefix(root.Unit().Root().Attr(stddwarf.AttrProducer).Text(), []byte("GNU "))
	scopes := []scopeKeys{{}}
	root.Walk(func(e dwarf.Entry, depth int) bool {
		scope := scopes[depth-1]
		switch e.Tag() {
		case stddwarf.TagLexDwarfBlock:
		case stddwarf.TagNamespace:
			if name := e.Attr(stddwarf.AttrName).Text(); name != nil {
				own, _ := scope.within(name)
				scope = inside(e, own, scope)
			} else {
				scope.identity = mix(scope.identity, uint64(s.unit)+1)
			}
		case stddwarf.TagStructType, stddwarf.TagClassType, stddwarf.TagUnionType, stddwarf.TagEnumerationType:
			if inner := s.addType(e, scope); !flat {
				scope = inner
			}
		case stddwarf.TagTypedef, stddwarf.TagBaseType, stddwarf.TagEnumerator:
			s.add(e, e.Attr(stddwarf.AttrName).Text(), scope, number(e, stddwarf.AttrConstValue))
			return false
		case stddwarf.TagMember, stddwarf.TagVariable:
			// Before DWARF 5 a static member is a member that is only declared.
			if !inFunction && (e.Tag() == stddwarf.TagVariable || e.Attr(stddwarf.AttrDeclaration).Flag()) {
				s.addVariable(e, scope)
			}
			return false
		default:
			return false
		}
		scopes = append(scopes[:depth], scope)
		return true
	})
}

func (s *nameScanner) addType(e dwarf.Entry, scope scopeKeys) (inner scopeKeys) {
	name := e.Attr(stddwarf.AttrName).Text()
	if name == nil || e.Attr(stddwarf.AttrSpecification).Valid() {
		// A type unit declares its class in its namespace, and defines it outside.
		if declaration := definitionOf(e).Declaration(); declaration != e {
			scope, name = scopeOf(declaration, 0), declaration.Attr(stddwarf.AttrName).Text()
		}
	}
	if name == nil {
		return scope
	}
	if s.byClang && lacksArguments(e, name) {
		name = []byte(new(nameWriter).ownName(e))
	}
	// In C, two files may give one name to different types.
	var size uint64
	if !e.Attr(stddwarf.AttrDeclaration).Flag() {
		size = number(e, stddwarf.AttrByteSize) + 1
	}
	return inside(e, s.add(e, name, scope, size), scope)
}

func (s *nameScanner) addVariable(e dwarf.Entry, scope scopeKeys) {
	if declaration := e.Declaration(); declaration == e {
		s.declared = append(s.declared, declaredIn{e.Position(), scope})
	} else {
		scope = s.scopeOfVariable(declaration, e.Unit())
	}
	detail := number(e, stddwarf.AttrConstValue)
	if e.Attr(stddwarf.AttrLocation).Valid() {
		detail = uint64(s.unit+1)<<32 | uint64(e.Position())
	} else if e.Attr(stddwarf.AttrConstValue).Valid() {
		detail = mix(detail, 1)
	}
	s.add(e, e.Inherited(stddwarf.AttrName).Text(), scope, detail)
}

// scopeOfVariable spares most definitions the walk of their whole unit that finding a parent takes.
func (s *nameScanner) scopeOfVariable(declaration dwarf.Entry, scanned *dwarf.Unit) scopeKeys {
	i, ok := slices.BinarySearchFunc(s.declared, declaration.Position(), func(d declaredIn, position uint32) int { return cmp.Compare(d.position, position) })
	if ok && declaration.Unit() == scanned {
		return s.declared[i].scope
	}
	return scopeOf(declaration, 0)
}

// add lists an entry. Of those with one name, tag and detail, a table keeps the first.
func (s *nameScanner) add(e dwarf.Entry, name []byte, scope scopeKeys, detail uint64) scopeKeys {
	own, word := scope.within(name)
	identity := mix(mix(own.identity, uint64(e.Tag())), detail)
	s.found = append(s.found, scannedName{nameRow{word, own.written, s.unit, e.Position()}, identity})
	if own.visible != own.written {
		s.found = append(s.found, scannedName{nameRow{word, own.visible, s.unit, e.Position()}, mix(identity, 1)})
	}
	return own
}

// nameTable gathers the names below some entries, which several cores may scan at once.
type nameTable struct {
	scanners sync.Pool

	mu   sync.Mutex
	rows []nameRow
	// places maps a name's identity to its row.
	places map[uint64]int32
}

func (t *nameTable) scan(unit int, root dwarf.Entry) {
	s, _ := t.scanners.Get().(*nameScanner)
	if s == nil {
		s = new(nameScanner)
	}
	defer t.scanners.Put(s)
	s.unit, s.found, s.declared = uint32(unit), s.found[:0], s.declared[:0]
	if root.Valid() {
		s.scan(root)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.places == nil {
		t.places = make(map[uint64]int32, len(s.found))
	}
	for _, name := range s.found {
		if place, known := t.places[name.identity]; !known {
			t.places[name.identity], t.rows = int32(len(t.rows)), append(t.rows, name.nameRow)
		} else if name.unit < t.rows[place].unit {
			t.rows[place] = name.nameRow
		}
	}
}

// sorted returns the rows as they are stored.
func (t *nameTable) sorted() []byte {
	rows := t.rows
	slices.SortFunc(rows, func(a, b nameRow) int {
		if a.word != b.word {
			return cmp.Compare(a.word, b.word)
		}
		return cmp.Compare(uint64(a.unit)<<32|uint64(a.position), uint64(b.unit)<<32|uint64(b.position))
	})
	data, order := make([]byte, 0, nameRowSize*len(rows)), binary.LittleEndian
	for _, r := range rows {
		data = order.AppendUint32(order.AppendUint32(order.AppendUint32(order.AppendUint32(data, r.word), r.path), r.unit), r.position)
	}
	return data
}
