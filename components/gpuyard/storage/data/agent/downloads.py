"""Reading a URL from an offset on. The client does it with this too, for a cluster that has no internet."""

import base64
import http.client
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, Iterator

CHUNK = 1 << 20
_TIMEOUT_S = 20


class DataError(Exception):
    """Its arguments are the cause and the fix. Neither may hold a URL's credentials."""


class OfflineError(Exception):
    """This machine can't reach the server, or was cut off from it."""


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> Any:
        """A credential goes only to the server that it is for."""
        old, new = arguments[0], super().redirect_request(*arguments, **options)
        login = old.get_header("Authorization")
        if new and login and (new.type, new.host) == (old.type, old.host):
            new.add_unredirected_header("Authorization", login)
        return new


def _request(url: str, token: str, start: int, tag: str) -> urllib.request.Request:
    parts = urllib.parse.urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    plain = urllib.parse.quote(parts._replace(netloc=host).geturl(), safe="%/:=&?~#+!$,;'@()*[]")
    request = urllib.request.Request(plain, headers={"User-Agent": "gpuyard"})
    if login or token:
        basic = "Basic " + base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", "Bearer " + token.strip() if token else basic)
    if start:
        request.add_header("Range", f"bytes={start}-")
    if start and tag:
        request.add_header("If-Range", tag)
    return request


class Download:
    """`start` is where its bytes really begin, and `tag` tells a later try whether the file is still the same."""

    def __init__(self, url: str, token: str, start: int = 0, tag: str = "") -> None:
        opener = urllib.request.build_opener(_Redirects)
        try:
            try:
                self._response = opener.open(_request(url, token, start, tag), timeout=_TIMEOUT_S)
            except urllib.error.HTTPError as error:
                if error.code != 416:
                    raise
                self._response = opener.open(_request(url, token, 0, ""), timeout=_TIMEOUT_S)
        except urllib.error.HTTPError as error:
            fix = "Check its address." if error.code in (404, 410) else "Try again later."
            fix = "Check its login or its `token_secret`, and your access." if error.code in (401, 403) else fix
            raise DataError(f"its server answered {error.code} {error.reason}", fix) from None
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise OfflineError(str(reason) if isinstance(reason, OSError) else type(error).__name__) from None
        except ValueError:
            raise DataError("its address or its token is malformed", "Check them, and their secrets.") from None
        headers = self._response.headers
        self.start = start if self._response.status == 206 else 0
        self.size = self.start + int(headers["Content-Length"]) if headers["Content-Length"] else None
        # A weak tag can't be used for a range.
        etag = headers["ETag"] or "W/"
        self.tag: str = (headers["Last-Modified"] or "") if etag.startswith("W/") else etag

    def close(self) -> None:
        self._response.close()

    def chunks(self) -> Iterator[bytes]:
        done = self.start
        try:
            for chunk in iter(lambda: self._response.read1(CHUNK), b""):
                done += len(chunk)
                yield chunk
        except (OSError, http.client.HTTPException) as error:
            raise OfflineError(type(error).__name__) from None
        finally:
            self.close()
        if self.size is not None and done < self.size:
            raise OfflineError("the download was cut short")
