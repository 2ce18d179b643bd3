"""A connection to a private bus that stays open from call to call, which busctl's does not."""

import ctypes

from support.programs import NAME

PROPERTIES, OBJECT_MANAGER = "org.freedesktop.DBus.Properties", "org.freedesktop.DBus.ObjectManager"


class Connection:
    def __init__(self, address: str) -> None:
        self.library, self.bus = ctypes.CDLL("libsystemd.so.0"), ctypes.c_void_p()
        assert self.library.sd_bus_new(ctypes.byref(self.bus)) >= 0
        assert self.library.sd_bus_set_address(self.bus, address.encode()) >= 0
        assert self.library.sd_bus_set_bus_client(self.bus, 1) >= 0
        assert self.library.sd_bus_start(self.bus) >= 0

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.library.sd_bus_flush_close_unref(self.bus)

    def call(self, path: str, interface: str, member: str, *texts: str) -> None:
        """Wait for the daemon's reply, which must be no error, and throw it away."""
        result = self.library.sd_bus_call_method(self.bus, NAME.encode(), path.encode(), interface.encode(), member.encode(),
                                                 None, None, b"s" * len(texts), *(text.encode() for text in texts))
        assert result >= 0, f"{member} failed with errno {-result}"
