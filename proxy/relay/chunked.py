"""HTTP/1.1's chunked coding, as it is written to clients and to upstreams."""

# Formats for a length and that many bytes. The length must not be zero, which would end the body.
CHUNK = b"%x\r\n%b\r\n"
LAST_CHUNK = b"0\r\n\r\n"
FINAL_CHUNKS = CHUNK + LAST_CHUNK
