// The samples that the training examples share. These flowers grew in rich soil, and are larger
// than those that iris.onnx has seen, so it takes each versicolor for a virginica.
#pragma once

#include <cstdint>

constexpr int64_t kFlowerCount = 12;
constexpr int64_t kMeasurementCount = 4;

constexpr float kFlowers[kFlowerCount][kMeasurementCount] = {
    {6.6F, 4.6F, 1.8F, 0.3F}, {9.1F, 4.2F, 6.1F, 1.8F}, {8.2F, 4.3F, 7.8F, 3.3F},
    {6.4F, 3.9F, 1.8F, 0.3F}, {8.3F, 4.2F, 5.9F, 2.0F}, {7.5F, 3.5F, 6.6F, 2.5F},
    {6.1F, 4.2F, 1.7F, 0.3F}, {9.0F, 4.0F, 6.4F, 2.0F}, {9.2F, 3.9F, 7.7F, 2.7F},
    {6.0F, 4.0F, 2.0F, 0.3F}, {8.5F, 3.6F, 6.0F, 2.0F}, {8.2F, 3.8F, 7.3F, 2.3F},
};

constexpr int64_t kSpecies[kFlowerCount] = {0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2};
