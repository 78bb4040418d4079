<?xml version="1.0" encoding="UTF-8"?>
<!-- Names Paimon's connector for the Flink of requirements.txt. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>paimonfs</groupId>
  <artifactId>flink-harness</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <outputDirectory>${jars}</outputDirectory>
          <artifactItems>
            <artifactItem><groupId>org.apache.paimon</groupId><artifactId>paimon-flink-2.2</artifactId><version>2.1.0</version></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
