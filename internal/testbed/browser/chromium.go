package browser

import (
	"errors"
	"os"
	"time"
	"unicode"
)

// chromium speaks the Chrome DevTools Protocol.
type chromium struct{ *connection }

func startChromium() (driver, error) {
	folder, err := os.MkdirTemp("", "chromium-")
	if err != nil {
		return nil, err
	}
	command := []string{
		"chromium", "--headless", "--remote-debugging-port=0", "--user-data-dir=" + folder, "--no-first-run", "--disable-gpu",
		"--disable-dev-shm-usage", "--disable-smooth-scrolling", "--disable-extensions", "--disable-breakpad", "--disable-sync", "--disable-quic",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess",
	}
	if os.Geteuid() == 0 {
		// Chromium cannot use its sandbox as root.
		command = append(command, "--no-sandbox")
	}
	c, err := launch(folder, "", append(command, "about:blank")...)
	if err != nil {
		return nil, err
	}
	var tab struct{ TargetID, SessionID string }
	if err := c.call("Target.createTarget", object{"url": "about:blank"}, &tab); err != nil {
		return nil, err
	}
	if err := c.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab); err != nil {
		return nil, err
	}
	c.session = tab.SessionID
	return chromium{c}, errors.Join(
		c.call("Page.enable", object{}, nil),
		c.call("Performance.enable", object{"timeDomain": "threadTicks"}, nil),
		c.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil),
		c.call("Page.addScriptToEvaluateOnNewDocument", object{"source": "(" + watchForFaults + ")()"}, nil),
	)
}

func (c chromium) navigate(url string) error {
	var result struct{ ErrorText string }
	if err := c.call("Page.navigate", object{"url": url}, &result); err != nil {
		return err
	}
	if result.ErrorText != "" {
		return errors.New(url + ": " + result.ErrorText)
	}
	_, err := c.eval(`new Promise((done) => document.readyState === "complete" ? done("") : addEventListener("load", () => done("")))`)
	return err
}

func (c chromium) eval(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	err := c.call("Runtime.evaluate", object{"expression": expression, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		return "", errors.New(reply.ExceptionDetails.Exception.Description)
	}
	text, _ := reply.Result.Value.(string)
	return text, err
}

func (c chromium) resize(size Size) error {
	return c.call("Emulation.setDeviceMetricsOverride", object{"width": size.Width, "height": size.Height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (c chromium) prefer(scheme string) error {
	return c.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

func (c chromium) press(key rune, shift bool) error {
	event := object{"type": "keyDown", "key": string(key), "text": string(key)}
	if named, ok := namedKeys[string(key)]; ok {
		event["key"], event["windowsVirtualKeyCode"], event["text"] = named.name, named.code, named.text
	} else if key == ' ' || unicode.IsLetter(key) {
		event["windowsVirtualKeyCode"] = unicode.ToUpper(key)
	}
	if shift {
		const shiftBit = 8
		event["modifiers"] = shiftBit
	}
	err := c.call("Input.dispatchKeyEvent", event, nil)
	event["type"] = "keyUp"
	return errors.Join(err, c.call("Input.dispatchKeyEvent", event, nil))
}

func (c chromium) mouse(press bool, path ...Point) (err error) {
	send := func(kind, button string, at Point) {
		err = errors.Join(err, c.call("Input.dispatchMouseEvent", object{"type": kind, "x": at.X, "y": at.Y, "button": button, "clickCount": 1}, nil))
	}
	if send("mouseMoved", "none", path[0]); press {
		send("mousePressed", "left", path[0])
		for _, at := range path[1:] {
			send("mouseMoved", "left", at)
		}
		send("mouseReleased", "left", path[len(path)-1])
	}
	return err
}

func (c chromium) screenshot() ([]byte, error) {
	var picture struct{ Data []byte }
	err := c.call("Page.captureScreenshot", object{}, &picture)
	return picture.Data, err
}

// cpuTime returns how long the page's main thread has worked, on this page and on those before it.
func (c chromium) cpuTime() (time.Duration, error) {
	var reply struct {
		Metrics []struct {
			Name  string
			Value float64
		}
	}
	err := c.call("Performance.getMetrics", object{}, &reply)
	for _, metric := range reply.Metrics {
		if metric.Name == "TaskDuration" {
			return time.Duration(metric.Value * float64(time.Second)), nil
		}
	}
	return 0, errors.Join(errors.New("chromium gave no TaskDuration"), err)
}
