package browser

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

type object = map[string]any

// connection carries commands. The DevTools protocol and WebDriver BiDi frame them alike.
type connection struct {
	socket *websocket.Conn
	lastID int
	// session is the DevTools session of the tab.
	session string
}

func dial(address string) (*connection, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	socket, _, err := websocket.Dial(ctx, address, nil) //nolint:bodyclose // The library closes it.
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(-1)
	return &connection{socket: socket}, nil
}

// call sends a command and waits for its result, which may be nil. It passes over events.
func (c *connection) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	c.lastID++
	command := object{"id": c.lastID, "method": method, "params": params}
	if c.session != "" {
		command["sessionId"] = c.session
	}
	if err := wsjson.Write(ctx, c.socket, command); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	for {
		var reply struct {
			ID            int
			Result, Error json.RawMessage
			Message       string
		}
		switch err := wsjson.Read(ctx, c.socket, &reply); {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case reply.ID != c.lastID:
		case reply.Error != nil:
			return fmt.Errorf("%s: %s %s", method, reply.Error, reply.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
}
