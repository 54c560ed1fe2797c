"""Random-weight models of real architectures, small enough to run in milliseconds, made with no download."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIALS = [
    "<pad>",
    "<end>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
    "<image>",
    "<video>",
]
IDS = {token: index for index, token in enumerate(SPECIALS)}
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{% if part.type == 'text' %}{{ part.text }}"
    "{% elif part.type == 'image' %}IMAGE{% elif part.type == 'video' %}VIDEO{% endif %}{% endfor %}{% endif %}<end>"
    "{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)
# Large weights make a wrong position or mask change the output.
TEXT = {
    "vocab_size": len(SPECIALS) + 256,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,
    "max_position_embeddings": 8192,
    "bos_token_id": None,
    "eos_token_id": IDS["<end>"],
    "pad_token_id": IDS["<pad>"],
}
CLIP = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 28,
    "patch_size": 14,
}


def template(image="", video=""):
    return TEMPLATE.replace("IMAGE", image).replace("VIDEO", video)


def tokenizer():
    vocabulary = SPECIALS + sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(vocabulary)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(SPECIALS)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", eos_token="<end>", chat_template=template()
    )


def _qwen(family, vision, patch, video_processor, **rope):
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3], **rope}
    config = getattr(hf, f"{family}Config")(
        text_config=TEXT | {"rope_parameters": rope, "head_dim": 16},
        vision_config={"depth": 2, "num_heads": 2, "patch_size": patch, "initializer_range": 0.3, **vision},
        image_token_id=IDS["<|image_pad|>"],
        video_token_id=IDS["<|video_pad|>"],
        vision_start_token_id=IDS["<|vision_start|>"],
        vision_end_token_id=IDS["<|vision_end|>"],
    )
    size = {"size": {"shortest_edge": 4 * patch**2, "longest_edge": 64 * patch**2}, "patch_size": patch}
    processor = getattr(hf, f"{family}Processor")(
        image_processor=hf.Qwen2VLImageProcessor(**size),
        tokenizer=tokenizer(),
        video_processor=video_processor(**size),
        chat_template=template(*(f"<|vision_start|><|{kind}_pad|><|vision_end|>" for kind in ("image", "video"))),
    )
    return getattr(hf, f"{family}ForConditionalGeneration")(config), processor


def qwen2_vl():
    return _qwen("Qwen2VL", {"embed_dim": 16, "hidden_size": 32}, 14, hf.Qwen2VLVideoProcessor)


def qwen2_5_vl():
    vision = {"hidden_size": 16, "intermediate_size": 16, "out_hidden_size": 32, "fullatt_block_indexes": [1]}
    return _qwen("Qwen2_5_VL", vision, 14, hf.Qwen2VLVideoProcessor)


def qwen3_vl():
    vision = {"hidden_size": 16, "intermediate_size": 16, "out_hidden_size": 32, "deepstack_visual_indexes": [0]}
    return _qwen("Qwen3VL", vision | {"num_position_embeddings": 16}, 16, hf.Qwen3VLVideoProcessor)


def llava(text=None, image="<image>"):
    config = hf.LlavaConfig(
        text_config=text or hf.LlamaConfig(**TEXT),
        vision_config=hf.CLIPVisionConfig(**CLIP),
        image_token_id=IDS["<image>"],
        initializer_range=0.3,
    )
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size={"height": 28, "width": 28}),
        tokenizer(),
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template(image),
    )
    return hf.LlavaForConditionalGeneration(config), processor


def llava_sliding():
    return llava(hf.MistralConfig(**TEXT, sliding_window=4096))


def llava_blind():
    return llava(image="")


def llava_onevision():
    grid, size = [[28, 28], [28, 56], [56, 56]], {"height": 28, "width": 28}
    config = hf.LlavaOnevisionConfig(
        text_config=hf.Qwen2Config(**TEXT),
        vision_config=hf.SiglipVisionConfig(**CLIP),
        image_token_id=IDS["<image>"],
        video_token_id=IDS["<video>"],
        image_grid_pinpoints=grid,
    )
    processor = hf.LlavaOnevisionProcessor(
        image_processor=hf.LlavaOnevisionImageProcessor(size=size, image_grid_pinpoints=grid),
        tokenizer=tokenizer(),
        video_processor=hf.LlavaOnevisionVideoProcessor(size=size),
        num_image_tokens=4,
        vision_feature_select_strategy="full",
        chat_template=template("<image>", "<video>"),
    )
    return hf.LlavaOnevisionForConditionalGeneration(config), processor


def llama():
    return hf.LlamaForCausalLM(hf.LlamaConfig(**TEXT)), tokenizer()


def llama_short():
    return hf.LlamaForCausalLM(hf.LlamaConfig(**TEXT | {"max_position_embeddings": 1000})), tokenizer()


def t5():
    bare = tokenizer()
    bare.chat_template = None
    sizes = {"vocab_size": TEXT["vocab_size"], "d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2}
    return hf.T5ForConditionalGeneration(hf.T5Config(**sizes, decoder_start_token_id=0)), bare


def save(name, folder, seed=0):
    torch.manual_seed(seed)
    for part in globals()[name]():
        part.save_pretrained(folder)
    return f"hf:{folder}"
