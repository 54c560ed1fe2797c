name: mvbench
title: MVBench
about: Twenty temporal tasks, scored as their mean.
source: Get the folders json and video from huggingface.co/datasets/OpenGVLab/MVBench, and pass json as --data.
citation: |
  @inproceedings{li2024mvbench,
    author = {Li, Kunchang and Wang, Yali and He, Yinan and Li, Yizhuo and Wang, Yi and Liu, Yi and Wang, Zun and Xu, Jilan and Chen, Guo and Luo, Ping and Wang, Limin and Qiao, Yu},
    title = {{MVBench}: A Comprehensive Multi-modal Video Understanding Benchmark},
    booktitle = {Proceedings of the IEEE/CVF Conference on Computer Vision and Pattern Recognition},
    pages = {22195--22206},
    year = {2024}
  }
files: "*.json"
columns:
  id: "{_file}_{_row}"
  video: video
  question: question
  options: candidates
  answer: answer
  task: _file
  start: start
  end: end
optional: [start, end]
answers: text
subtitles: hidden
folder_fps: 3 # For episodic_reasoning.
tasks:
  action_sequence: {folder: star/Charades_v1_480}
  action_prediction: {folder: star/Charades_v1_480}
  action_antonym: {folder: ssv2_video}
  fine_grained_action: {folder: Moments_in_Time_Raw/videos}
  unexpected_action: {folder: FunQA_test/test}
  object_existence: {folder: clevrer/video_validation}
  object_interaction: {folder: star/Charades_v1_480}
  object_shuffle: {folder: perception/videos}
  moving_direction: {folder: clevrer/video_validation}
  action_localization: {folder: sta/sta_video}
  scene_transition: {folder: scene_qa/video}
  action_count: {folder: perception/videos}
  moving_count: {folder: clevrer/video_validation}
  moving_attribute: {folder: clevrer/video_validation}
  state_change: {folder: perception/videos}
  fine_grained_pose: {folder: nturgbd}
  character_order: {folder: perception/videos}
  egocentric_navigation: {folder: vlnqa}
  episodic_reasoning: {folder: tvqa/frames_fps3_hq}
  counterfactual_inference: {folder: clevrer/video_validation}
overall: mean of tasks
# We know of no frame count that its authors require.
protocol:
  prompt: give a system prompt of their own
  extraction: get the option with an answer prompt
