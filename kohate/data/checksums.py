"""The size in bytes and the SHA-256 of the public sets' files."""

# Files that are not listed are checked only against the length that the server announces.
CHECKSUMS = {
    "3i4k/data/fci.txt": (2_956_116, "633e54b1c2f43a13d9256c2bd3e1f25be893f0e9067ac10e75ddb24757427db7"),
    "ag_news/data/ag_news_csv/classes.txt": (
        31,
        "612dbfa932f07a6ed837295a7d5746ce7412e7bb4bc32ba919fdb3cda3a1b9b5",
    ),
    "ag_news/data/ag_news_csv/test.csv": (
        1_857_427,
        "521465c2428ed7f02f8d6db6ffdd4b5447c1c701962353eb2c40d548c3c85699",
    ),
    "beep/labeled/dev.tsv": (54_903, "232b615d6e359a9d31dfb8370f32e1733dc5bb3f9c5430d34d7fcc7ba4b7e8ef"),
    "beep/labeled/train.tsv": (913_546, "ebebacdcd023af2c4acc8c0a37695fb6433ac04fc009feff8f222724e303a5a9"),
    "beep/test.no_label.tsv": (96_108, "87190f1fe55db520bbcf3958943714ebc0366be508f6ce6a0fe456a8241a4e1a"),
    "beep/unlabeled/unlabeled_comments_5.txt": (
        3_569_176,
        "e224a1d545c2729d8f9828429af0f6ee34cd9a4ac5861c7a12d4f32b9a9ed641",
    ),
    "chatbot/ChatbotData.csv": (889_842, "287eb129695b577321c80ad397bb3c2279164d4ca577874d129fd3db5b30afe2"),
    "curse/dataset.txt": (514_417, "1c3489417e4972dbbbdde19cc47bb8638292891f7f1a443ecbdc2e3c6843545a"),
    "kmhas/data/kmhas_valid.txt": (
        748_899,
        "cb0df9e3cd665125b554d4c5e6f48b0801d5535ead51269134de5b85ae469c18",
    ),
    "kocasm/data/jiwon/train.csv": (
        977_993,
        "af62a58789ae591733f81820fb3fc955bb0c6abdfc3bc1390c3293623bc5bfa4",
    ),
    "kodoli/data/kodoli.csv": (4_101_739, "65cb166eb3091544bf61fa0055338f6e2d2ebb3706bcaedbccd0088b52b6a42c"),
    "kold_spans/experiment/gs_kold_valid.json": (
        1_462_846,
        "8ef2b6ce750f15e8fd261e699d7e173d8a6929371d8b83175da3a9dd553088e0",
    ),
    "kosbi/data/KoSBi/kosbi_test.json": (
        3_180_782,
        "6951a61a26ad1e8aba0936285c4fbc2d92d54a1f8c8b7f4055b6abc28a6dd41b",
    ),
    "kosbi/data/KoSBi/kosbi_valid.json": (
        3_166_511,
        "94708ec6593989e1b410a64d0e610967ff3cd8d515964d79560b35c5b2cabee7",
    ),
    "kote/test.tsv": (843_078, "8d8e11c5adf374f552cfbe6f2d7b9967e7335cc86c205beeefb6fd8c6ed9deb0"),
    "kote/val.tsv": (857_808, "c7d686ee1d63be7f57ec939f372ebdc4ada8eac1c9eeeeac207774976ab69a6e"),
    "mr/data/rt-polarity.all": (
        1_259_719,
        "b8846c3bbd59241f901efdc58f7c515e4b280ab3561fd1858caa5aa48da95a8a",
    ),
    "tweeteval/datasets/offensive/mapping.txt": (
        28,
        "3e427f483dd5d5be21ae85dcf224c36b3d024af27999939fa0d438d695801c50",
    ),
    "tweeteval/datasets/offensive/test_labels.txt": (
        1_720,
        "41d05a7aa0b01f5dafab21b95adb4f979cb4226c046ff315702774d10dac1605",
    ),
    "tweeteval/datasets/offensive/test_text.txt": (
        126_921,
        "25b08c3333c26190f1023961c4508ec9aab24d4722b1a3ea7a6040724c120547",
    ),
    "tweeteval/datasets/offensive/train_labels.txt": (
        23_832,
        "c0b7d6ebdaa4ebcf6fc557ef1e775d92eda160218a0e3b1dd48eb8234dc892a6",
    ),
    "tweeteval/datasets/offensive/train_text.txt": (
        1_529_074,
        "78a7a32e38b10af7d8970b008bf17f661c8d0a90dad145fa0fa6a944669650db",
    ),
    "twitch/ElectraBERT-base/data/train.tsv": (
        782_480,
        "779df90674a69a777e2ea7e2157de8113152b90a1009bf98744726dce0c75315",
    ),
    "unsmile/unsmile_train_v1.0.tsv": (
        1_848_905,
        "f560a2f624d98f7cd9dc5ec6e5368efb7edd9bfc01cfa963538facfad9fc6001",
    ),
    "unsmile/unsmile_valid_v1.0.tsv": (
        455_315,
        "b391af71ab352eea27cecac0ff059fe2ed72d7c99585c10e86ce77a75bd12e42",
    ),
    "zizun/Dataset.csv": (1_054_286, "8fee1801737cd9d1d3bd38eab7ba6b9ba1d8b91b566f49d980c112dcf778be04"),
}
