"""What Glance downloads from. A file holds its own name, and none is called `missing`."""

import io
import urllib.response

from glance.common.scripts import utils


def download(url: str) -> urllib.response.addinfourl:
    name = url.rpartition("/")[2]
    if name == "missing":
        raise FileNotFoundError(url)
    return urllib.response.addinfourl(io.BytesIO(name.encode()), {"content-length": len(name)}, url)


utils.open_external_uri = download
