package browser

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// firefox speaks WebDriver BiDi. tab and window are the browsing contexts of the page and of the browser around it.
type firefox struct {
	*connection
	tab, window string
}

// firefoxSettings add to those with which a remotely controlled Firefox turns off its updates and telemetry.
const firefoxSettings = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("toolkit.telemetry.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.newtab.preload", false);
user_pref("browser.startup.page", 0);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("dom.ipc.keepProcessesAlive.file", 1);
user_pref("fission.autostart", false);
user_pref("browser.sessionhistory.max_total_viewers", 0);
user_pref("general.smoothScroll", false);
user_pref("ui.prefersReducedMotion", 1);
`

func startFirefox() (driver, error) {
	folder, err := os.MkdirTemp("", "firefox-")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(folder, "user.js"), []byte(firefoxSettings), 0o600); err != nil {
		return nil, err
	}
	// BiDi cannot set the colour scheme, so that takes access to the browser's own settings.
	c, err := launch(folder, "/session", "firefox-esr", "--headless", "--no-remote", "--profile", folder,
		"--remote-debugging-port=0", "--remote-allow-system-access")
	if err != nil {
		return nil, err
	}
	var tab struct{ Context string }
	var windows struct{ Contexts []struct{ Context string } }
	err = errors.Join(
		c.call("session.new", object{"capabilities": object{}}, nil),
		c.call("browsingContext.create", object{"type": "tab"}, &tab),
		c.call("browsingContext.getTree", object{"moz:scope": "chrome", "maxDepth": 0}, &windows),
		c.call("script.addPreloadScript", object{"functionDeclaration": watchForFaults, "contexts": []string{tab.Context}}, nil),
	)
	if err != nil || len(windows.Contexts) == 0 {
		return nil, errors.Join(errors.New("firefox has no window"), err)
	}
	return firefox{c, tab.Context, windows.Contexts[0].Context}, nil
}

func (f firefox) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f firefox) eval(expression string) (string, error) { return f.evalIn(f.tab, expression) }

func (f firefox) evalIn(context, expression string) (string, error) {
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err := f.call("script.evaluate", object{"expression": expression, "target": object{"context": context}, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		return "", errors.New(reply.ExceptionDetails.Text)
	}
	return reply.Result.Value, err
}

func (f firefox) resize(size Size) error {
	return f.call("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": size.Width, "height": size.Height}}, nil)
}

func (f firefox) prefer(scheme string) error {
	value := map[string]int{"dark": 0, "light": 1}[scheme]
	_, err := f.evalIn(f.window, fmt.Sprintf(`Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override", %d)`, value))
	return err
}

func (f firefox) perform(source string, actions []object) error {
	return f.call("input.performActions", object{"context": f.tab, "actions": []object{{"type": source, "id": source, "actions": actions}}}, nil)
}

func (f firefox) press(key rune, shift bool) error {
	actions := []object{{"type": "keyDown", "value": string(key)}, {"type": "keyUp", "value": string(key)}}
	if shift {
		actions = []object{{"type": "keyDown", "value": Shift}, actions[0], actions[1], {"type": "keyUp", "value": Shift}}
	}
	return f.perform("key", actions)
}

func (f firefox) mouse(press bool, path ...Point) error {
	var actions []object
	for i, at := range path {
		actions = append(actions, object{"type": "pointerMove", "x": int(at.X), "y": int(at.Y)})
		if press && i == 0 {
			actions = append(actions, object{"type": "pointerDown", "button": 0})
		}
	}
	if press {
		actions = append(actions, object{"type": "pointerUp", "button": 0})
	}
	return f.perform("pointer", actions)
}

func (f firefox) screenshot() ([]byte, error) {
	var picture struct{ Data []byte }
	err := f.call("browsingContext.captureScreenshot", object{"context": f.tab}, &picture)
	return picture.Data, err
}
