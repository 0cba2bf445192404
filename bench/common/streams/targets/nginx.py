"""nginx: the floor, since it parses nothing.

It is set up as it would be before a model server: connections to the upstream are kept, each call is logged, and
bodies pass on as they arrive, in both directions, as they do through tokenpulse. A request's buffer holds a whole
prompt of an agent. With the default of 16 kB, such a call costs nginx a fifth more, which would flatter its rivals.
"""

import os
import shutil
import subprocess

from bench.common.processes import Launch
from bench.common.sockets import BACKLOG
from bench.common.streams.targets.base import Site, Target

# nginx's own default, on top of what the streams need.
_SPARE_CONNECTIONS = 512
# Every path is under the prefix and no body touches the disk, so it runs as any user.
_CONFIG = """
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr;
events {{ worker_connections {connections}; }}
http {{
    access_log access.log;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    client_max_body_size 0;
    client_body_buffer_size 512k;
    upstream provider {{
        server 127.0.0.1:{site.upstream_port};
        keepalive {site.streams};
    }}
    server {{
        listen 127.0.0.1:{site.port} backlog={backlog} {listening};
        {directives}
        location / {{
            proxy_pass {site.upstream_scheme}://provider;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
            proxy_request_buffering off;
        }}
    }}
}}
"""


class Nginx(Target):
    name = "nginx"

    def __init__(self) -> None:
        # Debian keeps it off an ordinary user's PATH.
        self._program = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])) or ""

    def missing(self) -> str | None:
        return None if self._program else "nginx is not on PATH"

    def version(self) -> str:
        banner = subprocess.run([self._program, "-v"], capture_output=True, text=True, timeout=10).stderr
        return banner.strip().rpartition("/")[2]

    def prepare(self, site: Site) -> Launch:
        return self.launch(site)

    def launch(self, site: Site, listening: str = "", directives: str = "") -> Launch:
        """`listening` is added to the listen directive, and `directives` to the server's block."""
        # A stream has a connection on each side, and the pool may hold an idle one for it too.
        connections = 3 * site.streams + _SPARE_CONNECTIONS
        config = site.directory / "nginx.conf"
        config.write_text(
            _CONFIG.format(
                site=site, connections=connections, backlog=BACKLOG, listening=listening, directives=directives
            )
        )
        return Launch([self._program, "-p", str(site.directory), "-c", str(config), "-e", "stderr"])
