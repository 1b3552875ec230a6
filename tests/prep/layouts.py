"""Tiny synthetic downloads, in the layouts of the papers' data sets. Each function returns its folder."""

import numpy as np
from PIL import Image

SEQUENCES = {
    1: "Left_Prograsp_Forceps_labels Maryland_Bipolar_Forceps_labels Right_Prograsp_Forceps_labels Other_labels",
    2: "Left_Prograsp_Forceps_labels Right_Prograsp_Forceps_labels Other_labels",
    3: "Left_Large_Needle_Driver_labels Right_Large_Needle_Driver_labels",
    4: "Large_Needle_Driver_Left_labels Large_Needle_Driver_Right_labels Prograsp_Forceps_labels",
    5: "Bipolar_Forceps_labels Grasping_Retractor_labels Vessel_Sealer_labels",
    6: "Left_Large_Needle_Driver_labels Monopolar_Curved_Scissors_labels Prograsp_Forceps "
    "Right_Large_Needle_Driver_labels",
    7: "Left_Bipolar_Forceps Right_Vessel_Sealer",
    8: "Bipolar_Forceps_labels Left_Grasping_Retractor_labels Monopolar_Curved_Scissors_labels "
    "Right_Grasping_Retractor_labels",
}
POLYP_CENTRES = ("Kvasir", "ETIS", "CVC-ColonDB", "CVC-ClinicDB")
PROSTATE_CENTRES = ("BIDMC", "BMC", "HK", "I2CVB", "RUNMC", "UCL")
FUNDUS_CENTRES = ("Drishti_GS", "RIM-ONE-r3", "REFUGE_Zeiss", "REFUGE_Canon", "BinRushed", "Magrabia")

COLOURS = np.array([(150, 50, 50), (200, 200, 210), (40, 60, 160), (40, 170, 60)])


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path)


def painted(label, seed):
    """A frame that shows its label, and is like no other."""
    return COLOURS[label] + np.random.default_rng(seed).integers(-8, 9, (*label.shape, 3))


def instrument(place, number):
    """A bar of shaft, wrist and claspers (1, 2 and 3) in a 96x54 frame. Each `place` has rows of its own."""
    parts = np.zeros((54, 96), int)
    left = 20 + number % 20
    parts[4 + 12 * place : 13 + 12 * place, left : left + 32] = np.repeat([1, 2, 3], [16, 8, 8])
    return parts


def endovis17(folder, training=3, test=1, sequences=SEQUENCES):
    """`training` and `test` count the frames of each sequence, and a site has two sequences."""
    for sequence in sequences:
        name, half = f"instrument_dataset_{sequence}", "1_4" if sequence < 5 else "5_8"
        home = folder / f"instrument_{half}_training" / name
        for number in range(training):
            shown = 0
            for place, labels in enumerate(SEQUENCES[sequence].split()):
                parts = instrument(place, number)
                is_probe = labels == "Other_labels"
                shown = shown + (0 if is_probe else parts)
                mask = 40 * (parts > 0) if is_probe else 10 * parts
                channels = np.dstack([mask] * 3) if sequence == 7 else mask
                save(home / "ground_truth" / labels / f"frame{number:03}.png", channels)
            save(home / "left_frames" / f"frame{number:03}.png", painted(shown, [sequence, number]))
        for number in range(225, 225 + test):
            parts, file = instrument(1, number), f"frame{number}.png"
            save(
                folder / f"instrument_{half}_testing" / name / "left_frames" / file, painted(parts, [sequence, number])
            )
            for task, values in {
                "Binary": (0, 255, 255, 255),
                "Parts": (0, 30, 100, 255),
                "Type": (0, 2, 2, 2),
            }.items():
                save(folder / "instrument_2017_test" / name / f"{task}Segmentation" / file, np.take(values, parts))
    return folder


def blob(number, shape=(32, 48)):
    """A box of 1 round a smaller box of 2, with no symmetry."""
    label = np.zeros(shape, int)
    left = 4 + 2 * (number % 8)
    label[4:20, left : left + 20] = 1
    label[8:14, left + 4 : left + 12] = 2
    return label


def polyp(folder, frames=5, centres=POLYP_CENTRES):
    """A tenth of a centre's frames validate and a fifth test, one at least."""
    for place, centre in enumerate(centres):
        suffix = "jpg" if centre == "Kvasir" else "png"
        for number in range(frames):
            label = blob(number).clip(0, 1)
            save(folder / centre / "image" / f"{number}.jpg", painted(label, [place, number]))
            save(folder / centre / "mask" / f"{number}.{suffix}", 255 * label)
    return folder


def save_volume(path, slices, flipped=False):
    import nibabel

    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([1 if flipped else -1, -1, 1, 1])
    nibabel.save(nibabel.Nifti1Image(np.asarray(slices, np.int16).T, affine), path)


def prostate(folder, cases=3, slices=2, centres=PROSTATE_CENTRES):
    """Each case has `slices` that hold the gland, between two that do not."""
    for place, centre in enumerate(centres):
        for case in range(cases):
            glands = [blob(case + index, (48, 48)) for index in range(slices)]
            zones = np.pad(glands, ((1, 1), (0, 0), (0, 0)))
            volume = 200 + 600 * (zones > 0) + np.random.default_rng([place, case]).integers(40, size=zones.shape)
            save_volume(folder / centre / f"Case{case:02}.nii.gz", volume)
            word = "Segmentation" if centre == "BMC" else "segmentation"
            mask = zones if centre in ("BMC", "RUNMC") else zones > 0
            save_volume(folder / centre / f"Case{case:02}_{word}.nii.gz", mask)
    return folder


def fundus(folder, frames=5, centres=FUNDUS_CENTRES):
    """BinRushed and Magrabia have sub-folders and six raters, of whom only the first is right."""
    for place, centre in enumerate(centres):
        for number in range(frames):
            label = blob(number, (48, 48))
            frame = painted(label, [place, number])
            if centre in ("BinRushed", "Magrabia"):
                stem = f"{centre}/{centre}{number % 2 + 1}/image{number // 2 + 1}"
                save(folder / centre / "image" / f"{stem}prime.tif", frame)
                for rater in range(6):
                    mask = np.take((0, 255, 128), np.roll(label, rater, axis=0))
                    save(folder / centre / "mask" / f"{stem}-{rater + 1}.tif", mask)
            else:
                save(folder / centre / "image" / f"g{number}.png", frame)
                save(folder / centre / "mask" / f"g{number}.png", np.take((255, 128, 0), label))
    return folder
