"""The client's side of the relay, from the listener up.

server     accepts connections, as many as `room` has descriptors for
wire       one connection's bytes: what has yet to leave, and closing without losing it
protocol   HTTP on a wire, by uvicorn; it gives each request a link
link       one request: its body as it arrives, and its answer as it is written
"""
