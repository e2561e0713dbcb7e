package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const maxRedirects = 10

func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			first := earlier[0].URL
			switch {
			case len(earlier) >= maxRedirects:
				return errors.New("it redirects without end")
			case first.Scheme == "https" && next.URL.Scheme != "https":
				return errors.New("it redirects to an unencrypted address")
			case next.URL.Host != first.Host:
				// The user's headers may hold a token for the first server alone.
				next.Header = http.Header{"User-Agent": next.Header["User-Agent"]}
			}
			return nil
		},
	}
}

// failure is an error of the network or the server.
type failure struct {
	error
	// mayPass marks one that another attempt may not meet.
	mayPass bool
	// silent marks a server that could not be reached, or stopped sending.
	silent bool
}

func (f failure) Unwrap() error { return f.error }

// fetchFrom asks one server, once.
func (c *Client) fetchFrom(ctx context.Context, server string, r *request) (string, error) {
	if folder, ok := folderOf(server); ok {
		return c.copyFrom(folder, server, r)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errSilent := fmt.Errorf("it timed out after %v", r.patience)
	watchdog := startTimer(r.patience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	errSlow := fmt.Errorf("it took longer than %v", r.maxTime)
	defer startTimer(r.maxTime, func() { cancel(errSlow) }).Stop()

	response, err := c.get(ctx, server, r)
	if err != nil {
		return "", failure{error: err, mayPass: !errors.Is(err, errSlow), silent: true}
	}
	defer response.Body.Close()
	refusal := fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch {
	case response.StatusCode == http.StatusNotFound:
		return "", ErrNotFound
	case response.StatusCode >= http.StatusInternalServerError:
		return "", failure{error: refusal, mayPass: true}
	case response.StatusCode != http.StatusOK:
		return "", refusal
	case response.ContentLength > r.maxSize:
		return "", tooLarge(r.maxSize)
	}
	advance, done := c.progress("Downloading "+r.title, response.ContentLength)
	defer done()
	sinceReset := 0
	body := &meter{reader: response.Body, count: func(bytes int) {
		advance(bytes)
		if sinceReset += bytes; sinceReset >= leastPace && r.patience > 0 {
			sinceReset = 0
			watchdog.Reset(r.patience)
		}
	}}
	path, err := c.store(body, server, r)
	if body.err != nil && !errors.Is(body.err, io.EOF) {
		err = failure{error: err, mayPass: !errors.Is(err, errSlow), silent: errors.Is(err, errSilent)}
	}
	return path, err
}

// startTimer calls expire after a time, unless that is zero.
func startTimer(after time.Duration, expire func()) *time.Timer {
	if after <= 0 {
		expire = func() {}
	}
	return time.AfterFunc(after, expire)
}

// get returns errors that do not quote the address, which may hold a secret.
func (c *Client) get(ctx context.Context, server string, r *request) (*http.Response, error) {
	address, err := url.Parse(server)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	for _, element := range r.path {
		address = address.JoinPath(url.PathEscape(element))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if r.header != nil {
		request.Header = r.header.Clone()
	}
	request.Header.Set("User-Agent", "backtrail")
	response, err := c.http().Do(request)
	return response, errors.Unwrap(err)
}

// meter tells of the bytes that are read through it.
type meter struct {
	reader io.Reader
	count  func(bytes int)
	err    error
}

func (m *meter) Read(buffer []byte) (n int, _ error) {
	n, m.err = m.reader.Read(buffer)
	m.count(n)
	return n, m.err
}
