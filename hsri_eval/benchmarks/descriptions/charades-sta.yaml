name: charades-sta
title: Charades-STA
about: When a described action happens in a video of someone at home.
source: Get Annotations/Charades/charades_annotation/val.json, the test queries, from github.com/OpenGVLab/VideoChat-R1, and the videos from prior.allenai.org/projects/charades.
citation: |
  @inproceedings{gao2017tall,
    author = {Gao, Jiyang and Sun, Chen and Yang, Zhenheng and Nevatia, Ram},
    title = {{TALL}: Temporal Activity Localization via Language Query},
    booktitle = {Proceedings of the IEEE International Conference on Computer Vision},
    pages = {5267--5275},
    year = {2017}
  }
nested_under: [video]
parallel_lists: [sentences, timestamps]
columns:
  id: "{video}_{_row}"
  video: video
  question: sentences
  spans: timestamps
  duration: duration
subtitles: hidden
headline: recall_at_50
overall: pooled
protocol:
  sampling: use C3D features of sliding windows
  input:
    - The benchmark's authors rank candidate windows; we asked the model to write its times, and told it the video's length.
  other:
    - The benchmark's authors also report recall among the five best spans; our recall is of the first span alone.
