"""An observation as bytes. It is two dozen small objects, which msgspec writes and reads far faster than pickle."""

import msgspec

from proxy.observe.call import Observation

encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Observation).decode
