import json

import pytest

from tests.prep.exports import SQUARE, block, images_xml, picture, task, track, video_xml, write_video


def video_of(bench, patient):
    return write_video(bench.root / f"case-{patient}.avi", patient=patient)


def annotate(bench, patient, frames=range(0, 20, 2), *options):
    path = bench.save("export/a.xml", video_xml(track(frames), task(source=f"case-{patient}.avi")))
    return bench.takes("cvat", path, "--images", video_of(bench, patient), "--empty", "skip", *options)


def draw(bench, shapes, *options, name="a.png"):
    bench.save(f"images/{name}", picture(0))
    return bench.takes("cvat", bench.save("a.xml", images_xml({name: shapes})), "--images", bench.images, *options)


def patients(bench):
    return {split: sorted({frame.group for frame in frames}) for split, frames in bench.site.splits.items()}


def assert_no_stray_files(bench):
    listed = {path for frame in bench.site.frames for path in (frame.image, frame.label) if path}
    found = {path.relative_to(bench.out).as_posix() for path in bench.out.rglob("*") if path.is_file()}
    assert found == listed | {"datalist.json", "contact_sheet.png"}


def test_the_same_import_twice_changes_nothing(bench):
    annotate(bench, 1)
    before = bench.files()
    assert "left as they were: 10 frames" in annotate(bench, 1)
    assert bench.files() == before


@pytest.mark.parametrize("is_video_first", [True, False])
def test_a_video_and_its_annotations_add_up_in_either_order(bench, is_video_first):
    steps = [lambda: bench.takes("video", video_of(bench, 1), "--fps", 2), lambda: annotate(bench, 1)]
    for step in steps if is_video_first else reversed(steps):
        step()
    kinds = {int(frame.source[6:12]): frame.annotation for frame in bench.site.frames}
    assert kinds == dict.fromkeys(range(0, 20, 2), "full") | {5: "none", 15: "none"}
    assert len(bench.site.frames) == 12
    assert bench.site.annotations("test") == {"full": 2}
    assert "Warning" not in bench.run("check", bench.out)
    assert_no_stray_files(bench)


def test_no_patient_is_on_both_sides_once_there_are_two(bench):
    annotate(bench, 1)
    assert "moved 3 earlier frames" in annotate(bench, 2)
    assert patients(bench) == {"training": ["case-1"], "validation": [], "test": ["case-2"]}
    annotate(bench, 3)
    bench.takes("video", video_of(bench, 4))
    assert "moved" not in annotate(bench, 2, [1, 3]) + bench.takes("video", video_of(bench, 3), "--fps", 10)
    assert patients(bench) == {"training": ["case-1", "case-4"], "validation": ["case-3"], "test": ["case-2"]}


def test_a_renamed_video_is_the_same_patient(bench):
    annotate(bench, 1, range(0, 20, 2), "--split", "0/0/100")
    output = bench.takes("video", video_of(bench, 1).rename(bench.root / "copy.avi"), "--fps", 10)
    assert "copy shares frames with case-1" in output
    assert (len(bench.site.frames), patients(bench)["test"], patients(bench)["training"]) == (20, ["case-1"], [])


def test_a_label_gives_way_only_to_one_that_says_as_much(bench):
    stroke = '<polyline label="instrument" points="4,3;9,3"/>'
    draw(bench, stroke)
    draw(bench, SQUARE.replace("14,", "20,"), name="renamed.png")
    draw(bench, SQUARE)
    assert "left as they were" in draw(bench, stroke)
    assert (bench.site.frames[0].annotation, bench.label().tolist()) == ("full", block().tolist())
    assert_no_stray_files(bench)


def test_other_frames_of_one_name_are_both_kept(bench):
    draw(bench, SQUARE)
    bench.save("images/a.png", picture(5))
    bench.imports()
    assert {frame.image: frame.annotation for frame in bench.site.frames} == {
        "images/a.png": "full",
        "images/a~2.png": "none",
    }


def test_the_site_keeps_its_classes_and_its_own_keys(bench):
    draw(bench, SQUARE, "--classes", "background,shaft,instrument")
    datalist = bench.out / "datalist.json"
    datalist.write_text(json.dumps(json.loads(datalist.read_text()) | {"ward": "3B"}))
    video = video_of(bench, 1)
    assert "has the classes background,shaft,instrument" in bench.rejects("video", video, "--classes", "background,x")
    annotate(bench, 1, [3])
    assert bench.labels()["frame_000003.png"] == block(value=2).tolist()
    assert json.loads(datalist.read_text())["ward"] == "3B"


@pytest.mark.parametrize("options", [[], ["--group", "second"]])
def test_two_videos_of_one_name_are_warned_of(bench, options):
    first, second = (write_video(bench.root / f"case-{patient}" / "video.avi", patient=patient) for patient in (1, 2))
    bench.takes("video", first)
    assert ("video already has other pictures" in bench.takes("video", second, *options)) == (not options)
