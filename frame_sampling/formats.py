"""The names of the decoders and the video containers, which are known without importing any decoder."""

DECODERS = ("pyav", "decord", "opencv")
# The containers that we accept, by FFmpeg's names. FFmpeg also opens text, still images and bare streams as video, and
# invents their timing.
CONTAINERS = {
    "mov": (".mp4", ".m4v", ".mov"),
    "matroska": (".mkv", ".webm"),
    "avi": (".avi",),
    "mpegts": (".ts", ".mts", ".m2ts"),
    "mpeg": (".mpg", ".mpeg"),
    "flv": (".flv",),
    "asf": (".wmv",),
    "gif": (".gif",),
}
VIDEO_SUFFIXES = tuple(suffix for suffixes in CONTAINERS.values() for suffix in suffixes)
