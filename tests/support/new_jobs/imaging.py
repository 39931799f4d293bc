import io

from PIL import Image


def thumbnail(data, size):
    image, result = Image.open(io.BytesIO(data)), io.BytesIO()
    image.thumbnail((size, size))
    image.save(result, "PNG")
    return result.getvalue()
