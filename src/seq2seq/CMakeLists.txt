add_library(heed_seq2seq
  checkpoint.cpp
  corpus.cpp
  ensemble.cpp
  evaluation.cpp
  learner.cpp
  model.cpp
  model_file.cpp
  model_place.cpp
  networks/lattice.cpp
  networks/monotonic.cpp
  networks/recurrent.cpp
  networks/transformer.cpp
  pairs.cpp
  reading/columns.cpp
  reading/dictionary.cpp
  reading/heading.cpp
  reading/lines.cpp
  reading/names.cpp
  reading/pair_files.cpp
  reading/rows.cpp
  recommend.cpp
  settings.cpp
  survey.cpp
  tokens.cpp
  training.cpp
)
add_library(heed::seq2seq ALIAS heed_seq2seq)
heed_model_sources(heed_seq2seq)
target_link_libraries(heed_seq2seq PUBLIC heed::heed
                      PRIVATE $<BUILD_INTERFACE:heed_io> $<BUILD_INTERFACE:heed_search> $<BUILD_INTERFACE:heed_text>)
