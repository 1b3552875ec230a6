"""Small exports and videos, laid out as the tools write them."""

import json
import zipfile
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

WIDTH, HEIGHT = 48, 32
SQUARE = '<polygon label="instrument" points="4,3;14,3;14,9;4,9"/>'


def block(x0=4, y0=3, x1=14, y1=9, value=1, on=0):
    """A label with one rectangle: by default, that of SQUARE."""
    label = np.full((HEIGHT, WIDTH), on)
    label[y0:y1, x0:x1] = value
    return label


def picture(number, patient=0):
    """Its red says which frame it is, even after compression, and its green which patient's."""
    pixels = np.full((HEIGHT, WIDTH, 3), (40 + 6 * number, 60 + 40 * patient, 60), np.uint8)
    pixels[:, WIDTH // 2 :, 2] = 160
    return pixels


def number_of(pixels):
    return round((pixels[..., 0].mean() - 40) / 6)


def png(pixels):
    content = BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return content.getvalue()


def write_video(path, count=20, patient=0, border=0):
    """At ten frames a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter.fourcc(*("mp4v" if path.suffix == ".mp4" else "MJPG"))
    writer = cv2.VideoWriter(str(path), codec, 10, (WIDTH + 2 * border, HEIGHT))
    for number in range(count):
        writer.write(np.pad(picture(number, patient), ((0, 0), (border, border), (0, 0)))[..., ::-1].copy())
    writer.release()
    return path


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def images_xml(shapes_by_name):
    images = "".join(
        f'<image id="{place}" name="{name}" width="{WIDTH}" height="{HEIGHT}">{shapes}</image>'
        for place, (name, shapes) in enumerate(shapes_by_name.items())
    )
    return f"<annotations><meta><task><mode>annotation</mode></task></meta>{images}</annotations>".encode()


def task(start=0, stop=19, step=1, source="case-1.avi", tag="task", more=""):
    return (
        f"<{tag}>{more}<size>{len(range(start, stop + 1, step))}</size><mode>interpolation</mode>"
        f"<start_frame>{start}</start_frame><stop_frame>{stop}</stop_frame>"
        f"<frame_filter>{f'step={step}' if step > 1 else ''}</frame_filter>"
        f"{f'<source>{source}</source>' if source else ''}</{tag}>"
    )


def track(drawn, interpolated=(), outside=(), points="4,3;14,3;14,9;4,9", more=""):
    shapes = "".join(
        f'<polygon frame="{frame}" keyframe="{int(frame not in interpolated)}" outside="{int(frame in outside)}" '
        f'occluded="0" points="{points}" z_order="0"/>'
        for frame in sorted([*drawn, *interpolated, *outside])
    )
    return f'<track id="0" label="instrument" {more}>{shapes}</track>'


def video_xml(tracks, meta=None):
    return f"<annotations><version>1.1</version><meta>{meta or task()}</meta>{tracks}</annotations>".encode()


def coco_json(*annotations, name="a.png"):
    return json.dumps(
        {
            "categories": [{"id": 0, "name": "unused", "supercategory": "none"}, {"id": 7, "name": "instrument"}],
            "images": [{"id": 0, "file_name": name, "width": WIDTH, "height": HEIGHT}],
            "annotations": [{"image_id": 0, "category_id": 7} | annotation for annotation in annotations],
        }
    ).encode()


def labelme_json(*shapes, **keys):
    file = {"imagePath": "a.png", "imageData": None, "imageWidth": WIDTH, "imageHeight": HEIGHT}
    return json.dumps(file | {"shapes": [{"label": "instrument"} | shape for shape in shapes]} | keys).encode()
