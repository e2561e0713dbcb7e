// Package page writes the one offline HTML file that each of our pages is: shared
// styles and helpers, the page's own, and its data as JSON.
//
// A page's script builds the document from the data with the helpers in base/,
// so text from a binary never becomes markup. Its policy allows no request.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/backtrail/backtrail/internal/terminal"
)

//go:embed base
var base embed.FS

// Page is one page. Its Files are trusted; Title and Data are not.
type Page struct {
	Title string
	// Files holds its styles and scripts. They follow the base's in order of name, but main.js comes last.
	// The scripts share one scope.
	Files fs.FS
	// Data is what the script's pageData() returns.
	Data any
}

const document = `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '%s'; script-src '%s'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>%s</style>
</head>
<body>
<noscript>This page needs JavaScript. It makes no network request.</noscript>
<script id="data" type="application/json">%s</script>
<script>%s</script>
</body>
</html>
`

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	// Marshal writes "<" as an escape, so the data cannot end its element.
	data, err := json.Marshal(p.Data)
	if err != nil {
		return err
	}
	joined := map[string]string{".js": "\"use strict\";\n"}
	for _, files := range []fs.FS{base, p.Files} {
		if err := join(joined, files); err != nil {
			return err
		}
	}
	style, script := joined[".css"], joined[".js"]+joined[mainScript]
	_, err = fmt.Fprintf(w, document, digest(style), digest(script), html.EscapeString(terminal.Clean(p.Title)), style, data, script)
	return err
}

const mainScript = "main.js"

// join appends each file to the text for its extension, and keeps the main script apart.
func join(joined map[string]string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		kind := path.Ext(name)
		if entry.Name() == mainScript {
			kind = mainScript
		}
		text, err := fs.ReadFile(files, name)
		joined[kind] += string(text)
		return err
	})
}

// digest is how a content security policy names a style or script.
func digest(text string) string {
	// A browser hashes the text with its line ends normalized.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
