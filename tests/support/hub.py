"""A stand-in for the Hugging Face Hub on loopback. Every repository has the same files."""

import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        entries = [{"type": "file", "path": name, "size": len(body), "oid": "0"} for name, body in hub.files.items()]
        body = None
        if "/resolve/" in path:
            body = hub.files.get(path.partition("/resolve/")[2].partition("/")[2])
        elif "/tree/" in path or "/paths-info/" in path:
            body = json.dumps(entries).encode()
        elif path.startswith("/api/datasets/"):
            siblings = [{"rfilename": name} for name in hub.files]
            body = json.dumps({"id": "/".join(path.split("/")[3:5]), "sha": hub.commit, "siblings": siblings}).encode()
        self.send_response(404 if body is None else 200)
        self.send_header("X-Repo-Commit", hub.commit)
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("Content-Length", len(body or b""))
        if body is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body or b"")

    do_HEAD = do_POST = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_hub(home, commit, files):
    """The server has `commit`, `files`, and the `environment` of a process that knows no other Hub or cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.commit, hub.files, url = commit, files, f"http://127.0.0.1:{hub.server_port}"
        hub.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "HF_HOME": str(home),
            "HF_ENDPOINT": url,
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            # Whatever the libraries would send elsewhere ends here too.
            "https_proxy": url,
        }
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
