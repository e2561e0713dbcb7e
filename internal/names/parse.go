package names

import (
	"strconv"
	"strings"
)

// Limits on reading one name, which keep the time linear.
const (
	mostNested   = 8
	mostUnclosed = 8
	// mostInParameters is how much of them is copied to add a qualifier.
	mostInParameters = 4096
)

// name is a function's name, taken apart.
type name struct {
	// prefix is as in "virtual thunk to ", and suffix as in "@plt".
	prefix, suffix string
	// scopes ends with the function itself.
	scopes []scope
	// parameters has its parentheses, and any qualifiers after them.
	parameters string
}

// scope is one part of a qualified name.
type scope struct {
	name string
	// arguments are those of a template, without the brackets.
	arguments string
	// trait is the one that a Rust method implements for this type.
	trait string
}

// parser reads a name from left to right. Whatever comes before a space was the return type.
type parser struct {
	name
	text            string
	depth, unclosed int
	// open means that the last scope can take more: no "::" has ended it.
	open bool
}

// parse returns a name with no scopes if it cannot be read.
func parse(text string, depth int) name {
	p := parser{text: text, depth: depth}
	if depth > mostNested {
		return name{}
	}
	p.takePrefix()
	for p.text != "" {
		if !p.step() {
			return name{}
		}
	}
	return p.name
}

// takePrefix takes words such as "vtable for ", which say what a symbol is to the name that follows.
func (p *parser) takePrefix() {
	plain := p.text[:strings.IndexAny(p.text+":", ":<({`[")]
	for _, last := range [...]string{" thunk to ", " for "} {
		if at := strings.Index(plain, last); at >= 0 {
			p.prefix, p.text = p.text[:at+len(last)], p.text[at+len(last):]
			return
		}
	}
}

func (p *parser) step() bool {
	switch c := p.text[0]; {
	case strings.HasPrefix(p.text, "::"):
		p.text, p.open, p.parameters = p.text[2:], false, ""
	case c == '@':
		p.suffix, p.text = p.text, ""
	case strings.IndexByte("<([{`", c) >= 0:
		end := closing(p.text, 0)
		if end == 0 {
			// It may be a less-than in the return type.
			p.text, p.unclosed = p.text[1:], p.unclosed+1
			return c == '<' && p.unclosed <= mostUnclosed && len(p.scopes) > 0
		}
		group := p.text[:end]
		p.text = p.text[end:]
		return p.group(group)
	case c == '\'' && strings.HasPrefix(p.text, "'lambda"):
		// LLVM's demangler counts 'lambda', 'lambda0', 'lambda1'.
		var number string
		number, p.text, _ = strings.Cut(p.text[len("'lambda"):], "'")
		p.add(lambda(number, 2))
	case isWordByte(c) || c == '~':
		p.word()
	case strings.IndexByte(" *&,>=!|+-/%^?:", c) >= 0:
		p.gap()
	default:
		return false
	}
	return true
}

func (p *parser) add(name string) {
	p.scopes, p.open = append(p.scopes, scope{name: name}), true
}

// gap passes over a function's qualifiers, or else forgets what came before.
func (p *parser) gap() {
	if p.parameters != "" {
		for _, qualifier := range [...]string{" const", " volatile", " restrict", " noexcept", " __restrict", " __ptr64", " &&", " &"} {
			if rest, ok := strings.CutPrefix(p.text, qualifier); ok && (rest == "" || !isWordByte(rest[0])) {
				p.parameters, p.text = p.parameters[:min(len(p.parameters), mostInParameters)]+qualifier, rest
				return
			}
		}
	}
	switch {
	case strings.HasPrefix(p.text, " [clone "):
		p.text = ""
	case strings.HasPrefix(p.text, "-in-"): // construction vtable for A-in-B
		p.suffix, p.text = p.text, ""
	default:
		p.text, p.scopes, p.parameters, p.open = p.text[1:], p.scopes[:0], "", false
	}
}

func (p *parser) word() {
	end := 1
	for end < len(p.text) && (isWordByte(p.text[end]) || p.text[end] == '.' || p.text[end] == '#') {
		end++
	}
	word := p.text[:end]
	if p.text = p.text[end:]; word == "operator" && !strings.HasPrefix(p.text, "::") {
		word += p.operator()
	} else if word == "decltype" && strings.HasPrefix(p.text, "(") {
		p.text = p.text[closing(p.text, 0):]
	}
	if p.open {
		// Nothing parted it from a return type that ends in a bracket.
		p.scopes, p.parameters = p.scopes[:0], ""
	}
	p.add(word)
}

// operator takes what follows that word in a function's name.
func (p *parser) operator() string {
	if symbol := operatorSymbol(p.text); symbol != "" {
		if p.text = p.text[len(symbol):]; strings.HasPrefix(p.text, " <") {
			p.text = p.text[1:]
		}
		return symbol
	}
	if !strings.HasPrefix(p.text, " ") && !strings.HasPrefix(p.text, `"`) {
		return ""
	}
	// It is new, delete, a literal's suffix, or the type that it converts to.
	target, _, _ := cutOutside(p.text, "(")
	// A pointer to a function has parentheses of its own.
	if strings.HasSuffix(target, " ") {
		target = p.text[:max(strings.LastIndex(p.text, "()"), len(target))]
	}
	p.text = p.text[len(target):]
	return withoutArguments(Type(target))
}

// group reads something in brackets or quotes.
func (p *parser) group(group string) bool {
	inside := group[1 : len(group)-1]
	switch opener := group[0]; {
	case opener == '[':
		// It is an ABI tag, or the hash of a crate.
		return p.open
	case opener == '{' && p.open && p.scopes[len(p.scopes)-1].name == "~":
		p.scopes[len(p.scopes)-1].name += braced(inside)
	case opener == '{' && p.open: // MSVC's {for `Base'}
	case opener == '{':
		p.add(braced(inside))
	case opener == '`':
		p.quoted(inside)
	case group == "(anonymous namespace)":
		p.add("")
	case opener == '(' && p.open:
		p.parameters = group
	case opener == '(':
		p.declarator(inside)
	case p.open:
		p.scopes[len(p.scopes)-1].arguments = inside
	default:
		return p.angled(inside)
	}
	return true
}

// declarator reads parentheses in a return type. Those of a pointer to a function or an array hold the name.
func (p *parser) declarator(inside string) {
	if strings.HasPrefix(p.text, "(") || strings.HasPrefix(p.text, " [") {
		inner := parse(inside, p.depth+1)
		p.scopes, p.parameters, p.text = inner.scopes, inner.parameters, ""
	}
}

// braced names a lambda, a closure, or another thing that has no name of its own.
func braced(inside string) string {
	if strings.HasPrefix(inside, "lambda") {
		if at := strings.LastIndexByte(inside, '#'); at >= 0 && isNumber(inside[at+1:]) {
			return lambda(inside[at+1:], 0)
		}
		return "{lambda}"
	}
	if strings.HasPrefix(inside, "shim:") || strings.HasSuffix(inside, ".shim}") {
		return "{shim}"
	}
	return "{" + strings.Trim(inside, "{}") + "}"
}

// lambda names one by its number, from 1, given what to add to the compiler's count.
func lambda(number string, shift int) string {
	if number == "" {
		return "{lambda#1}"
	}
	if n, err := strconv.ParseUint(number, 10, 16); err == nil {
		return "{lambda#" + strconv.Itoa(int(n)+shift) + "}"
	}
	return "{lambda}"
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// quoted reads MSVC's quotes: a block's number, the function around a local name, or a function that the compiler made.
func (p *parser) quoted(inside string) {
	switch {
	case p.open: // A thunk's `adjustor{8}'.
	case isNumber(inside) || inside == "anonymous namespace" || inside == "anonymous-namespace":
		p.add("")
	case strings.HasPrefix(p.text, "::`"):
		p.scopes, p.open = append(p.scopes, parse(inside, p.depth+1).scopes...), false
	default:
		p.add("`" + withoutArguments(inside) + "'")
	}
}

// angled reads angle brackets that follow no name.
func (p *parser) angled(inside string) bool {
	switch {
	case strings.HasPrefix(inside, "lambda_"):
		p.add(lambda(inside[len("lambda_"):], 0))
	case strings.HasPrefix(inside, "lambda("):
		p.add("{lambda}")
	case strings.HasPrefix(inside, "unnamed"):
		p.add("{unnamed type}")
	case strings.HasPrefix(inside, "impl "):
		if trait, typeName, ok := cutOutside(inside[len("impl "):], " for "); ok {
			p.implementer(typeName, trait)
		} else if isPath(trait) {
			p.implementer(trait, "")
		}
	case len(p.scopes) > 0: // Rust's f::<T>
		p.scopes[len(p.scopes)-1].arguments, p.open = inside, true
	default:
		typeName, trait, _ := cutOutside(inside, " as ")
		p.implementer(typeName, trait)
		return strings.HasPrefix(p.text, "::")
	}
	return true
}

// implementer starts the name again from the Rust type that a method belongs to.
func (p *parser) implementer(typeName, trait string) {
	p.scopes, p.open, trait = p.scopes[:0], true, lastWords(trait)
	if isPath(typeName) {
		p.scopes = parse(typeName, p.depth+1).scopes
	}
	if len(p.scopes) > 0 {
		p.scopes[len(p.scopes)-1].trait = trait
		return
	}
	// A reference, a slice or a type parameter says too little without the trait.
	if strings.Contains(typeName, "dyn ") {
		typeName, _, _ = cutOutside(typeName, " + ")
	}
	if trait != "" {
		trait = " as " + trait
	}
	p.add("<" + lastWords(typeName) + trait + ">")
}

// isPath reports whether a Rust type is a struct, an enum or a closure, with its crate or the method that it is in.
func isPath(typeName string) bool {
	crate, _, found := strings.Cut(typeName, "::")
	return found && (strings.HasPrefix(crate, "<") || !strings.ContainsAny(crate, "<(&*{ ") && !strings.HasPrefix(crate, "["))
}
